// The gate's driver for amqplib 0.10 and later, in its promise and its callback style.

const fs = require('node:fs');
const path = require('node:path');
const readline = require('node:readline');
const { createRequire } = require('node:module');

/** @typedef {Record<string, any>} Data */
/** @typedef {{id: number, call: string, on: string, as: string, args: Data}} Call */
/** @typedef {{style: string, object: any}} Handle */

/** @returns {string} the folder of the checkout that we stand in, or else of the installed package */
function findLibrary() {
  const here = path.resolve('package.json');
  if (fs.existsSync(here) && require(here).name === 'amqplib') return process.cwd();
  try {
    return path.dirname(createRequire(here).resolve('amqplib'));
  } catch {
    console.error(`amqplib is not installed in ${process.cwd()}: run "npm install amqplib" there`);
    return process.exit(1);
  }
}

const library = findLibrary();
/** @type {Data} */
const apis = { promise: require(path.join(library, 'channel_api.js')), callback: require(path.join(library, 'callback_api.js')) };
/** @type {Map<string, Handle>} */
const handles = new Map();
/** @type {Data[]} */
const messages = [];

/** @param {Data} message */
function send(message) {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

/** @param {string} event @param {string} on @param {string} via @param {Data} data */
function emit(event, on, via, data = {}) {
  send({ event, on, via, data });
}

/** @param {any} error @returns {Data} */
function describe(error) {
  return error ? { code: Number.isInteger(error.code) ? error.code : undefined, text: String(error.message ?? error) } : {};
}

/** @param {Data} object @param {(key: string, value: any) => [string, any]} change @returns {Data} */
function remap(object, change) {
  return Object.fromEntries(Object.entries(object ?? {}).map(([key, value]) => change(key, value)));
}

/** @type {(object: Data) => Data} */
const camel = (object) => remap(object, (key, value) => [key.replace(/-(.)/g, (_, c) => c.toUpperCase()), value]);
/** @type {(object: Data) => Data} */
const kebab = (object) => remap(object, (key, value) => [key.replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`), value]);
/** @type {(table: Data) => Data} */
const toTable = (table) => remap(table, (key, value) => [key, toValue(value)]);
/** @type {(table: Data) => Data} */
const fromTable = (table) => remap(table, (key, value) => [key, fromValue(value)]);
/** @type {(value: number | bigint) => string} */
const digits = (value) => String(Number.isInteger(value) ? BigInt(value) : value);

class Unsupported extends Error {}

/** @param {string} text @returns {number} */
function toInteger(text) {
  if (digits(Number(text)) !== text) throw new Unsupported(`a number cannot hold ${text}`);
  return Number(text);
}

/** @param {Data} typed @returns {any} */
function toValue(typed) {
  const [[kind, value]] = Object.entries(typed);
  switch (kind) {
    case 'bool': case 'string': case 'void': return value;
    case 'bytes': return Buffer.from(value, 'base64');
    case 'array': return value.map(toValue);
    case 'table': return toTable(value);
    case 'float32': return { '!': 'float', value: Number(value) };
    case 'float64': return { '!': 'double', value: Number(value) };
    case 'timestamp': return { '!': 'timestamp', value: toInteger(value) };
    case 'decimal': return { '!': 'decimal', value: { digits: Number(value.split('e-')[0]), places: Number(value.split('e-')[1]) } };
    default: return toInteger(value); // the library picks the width
  }
}

/** @param {any} value @returns {Data} */
function fromValue(value) {
  if (value === null || value === undefined) return { void: null };
  if (typeof value === 'boolean') return { bool: value };
  if (typeof value === 'string') return { string: value };
  if (typeof value !== 'object') return { number: digits(value) };
  if (Buffer.isBuffer(value)) return { bytes: value.toString('base64') };
  if (Array.isArray(value)) return { array: value.map(fromValue) };
  if (value['!'] === 'timestamp') return { timestamp: digits(value.value) };
  if (value['!'] === 'decimal') return { decimal: `${value.value.digits}e-${value.value.places}` };
  return { table: fromTable(value['!'] === 'table' ? value.value : value) };
}

/** @param {Data} message @returns {Data} */
function content(message) {
  const { headers, timestamp } = message.properties;
  const properties = { ...kebab(message.properties), headers: fromTable(headers), timestamp: timestamp && digits(timestamp) };
  return { ...kebab(message.fields), properties, body: message.content.toString('base64'), message: messages.push(message) };
}

/**
 * Calls a method in the handle's style, and reports each time that it settles.
 * @param {Call} call @param {Handle} handle @param {string} method @param {any[]} args @param {(value: any) => Data} convert
 */
function invoke({ id }, { style, object }, method, args, convert = kebab) {
  /** @type {(error: any, value?: any) => void} */
  const settle = (error, value) => send(error ? { id, error: describe(error) } : { id, result: convert(value) });
  if (style === 'callback') object[method](...args, settle);
  else object[method](...args).then((/** @type {any} */ value) => settle(null, value), settle);
}

/** @param {Call} call @param {string} style @param {any} object @param {string} event @returns {Data} */
function adopt(call, style, object, event) {
  handles.set(call.as, { style, object });
  for (const via of ['error', 'close']) object.on(via, (/** @type {any} */ error) => emit(event, call.as, via, describe(error)));
  return {};
}

/** @param {Call} call @param {Data} args */
function connect(call, { url, style, heartbeat, recovery }) {
  const options = { noDelay: true, recovery: recovery && { initialDelay: 10, maxDelay: 10, maxRetries: 10 } };
  invoke(call, { style, object: apis[style] }, 'connect', [heartbeat ? `${url}?heartbeat=${heartbeat}` : url, options], (connection) => {
    connection.on('blocked', (/** @type {string} */ reason) => emit('connection.blocked', call.as, 'event', { reason }));
    connection.on('unblocked', () => emit('connection.unblocked', call.as, 'event'));
    connection.on('disconnect', (/** @type {any} */ error) => emit('connection.closed', call.as, 'disconnect', describe(error)));
    connection.on('connect', () => emit('connection.recovered', call.as, 'event'));
    return adopt(call, style, connection, 'connection.closed');
  });
}

/** @param {Call} call @param {Handle} handle */
function openChannel(call, handle) {
  invoke(call, handle, call.args.confirm ? 'createConfirmChannel' : 'createChannel', [], (channel) => {
    channel.on('return', (/** @type {Data} */ message) => emit('basic.return', call.as, 'event', content(message)));
    return adopt(call, handle.style, channel, 'channel.closed');
  });
}

/** @param {Call} call @param {any} channel @param {Data} args */
function publish({ id, on }, channel, { exchange, routingKey, mandatory, body, properties = {}, outcome }) {
  const { headers, timestamp } = properties;
  const options = { ...camel(properties), mandatory, headers: toTable(headers), timestamp: timestamp && toInteger(timestamp) };
  /** @type {(error: any) => void} */
  const report = (error) => emit('outcome', on, 'callback', { call: id, acked: !error });
  channel.publish(exchange, routingKey, Buffer.from(body, 'base64'), options, outcome ? report : undefined);
}

/** @param {Call} call @returns {(message: Data | null) => void} */
function consumer({ id, on, args }) {
  return (message) => {
    if (message) emit('basic.deliver', on, 'consume', { ...content(message), call: id });
    else emit('basic.cancel', on, 'consume', { 'consumer-tag': args['consumer-tag'] });
  };
}

/** @param {Call} call */
function perform(call) {
  /** @type {Data} */
  const a = { ...camel(call.args), arguments: toTable(call.args.arguments) };
  const handle = /** @type {Handle} */ (handles.get(call.on));
  /** @type {(method: string, ...args: any[]) => void} */
  const request = (method, ...args) => invoke(call, handle, method, args);
  switch (call.call) {
    case 'connection.open': return connect(call, a);
    case 'connection.update-secret': return request('updateSecret', Buffer.from(a.newSecret), a.reason);
    case 'connection.close': case 'channel.close': return request('close');
    case 'channel.open': return openChannel(call, handle);
    case 'exchange.declare': return a.passive ? request('checkExchange', a.exchange) : request('assertExchange', a.exchange, a.type, a);
    case 'exchange.delete': return request('deleteExchange', a.exchange, a);
    case 'exchange.bind': return request('bindExchange', a.destination, a.source, a.routingKey, a.arguments);
    case 'exchange.unbind': return request('unbindExchange', a.destination, a.source, a.routingKey, a.arguments);
    case 'queue.declare': return a.passive ? request('checkQueue', a.queue) : request('assertQueue', a.queue, a);
    case 'queue.bind': return request('bindQueue', a.queue, a.exchange, a.routingKey, a.arguments);
    case 'queue.unbind': return request('unbindQueue', a.queue, a.exchange, a.routingKey, a.arguments);
    case 'queue.purge': return request('purgeQueue', a.queue);
    case 'queue.delete': return request('deleteQueue', a.queue, a);
    case 'basic.qos': return request('prefetch', a.prefetchCount, a.global);
    case 'basic.consume': return request('consume', a.queue, consumer(call), a);
    case 'basic.cancel': return request('cancel', a.consumerTag);
    case 'basic.get': return invoke(call, handle, 'get', [a.queue, a], (message) => (message ? content(message) : { empty: true }));
    case 'confirm.wait': return invoke(call, handle, 'waitForConfirms', [], () => ({}));
    case 'basic.publish': publish(call, handle.object, a); break;
    case 'basic.ack': handle.object.ack(messages[a.message - 1], a.multiple); break;
    case 'basic.nack': handle.object.nack(messages[a.message - 1], a.multiple, a.requeue); break;
    case 'basic.reject': handle.object.reject(messages[a.message - 1], a.requeue); break;
    case 'ping': break;
    default: throw new Unsupported(`no such call: ${call.call}`);
  }
  send({ id: call.id, result: {} });
}

/** @param {string} name @returns {Data} */
function declareStyle(name) {
  const features = ['overlap-channels', 'overlap-messages', 'overlap-requests', 'confirm-wait'];
  if (require(path.join(library, 'lib/channel_model.js')).ChannelModel.prototype.updateSecret) features.push('update-secret');
  const listeners = {
    'basic.deliver': ['consume'], 'basic.cancel': ['consume'], 'basic.return': ['event'], 'outcome': ['callback'],
    'connection.blocked': ['event'], 'connection.unblocked': ['event'], 'channel.closed': ['close'], 'connection.closed': ['close'],
  };
  return { name, features, listeners, recovery: fs.existsSync(path.join(library, 'lib/recovery.js')) ? { reconnect: [] } : {} };
}

const { version } = require(path.join(library, 'package.json'));
send({ protocol: 1, library: 'amqplib', version, styles: Object.keys(apis).map(declareStyle) });
readline.createInterface({ input: process.stdin }).on('close', () => process.exit(0)).on('line', (line) => {
  /** @type {Call} */
  const call = JSON.parse(line);
  try {
    perform(call);
  } catch (error) {
    send({ id: call.id, error: { ...describe(error), unsupported: error instanceof Unsupported } });
  }
});
