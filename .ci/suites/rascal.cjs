// Uses rascal as its users' tests do: it asserts a vhost through the management API, and deletes it at the end.
'use strict';
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
// @ts-expect-error It is installed only for the run.
const { BrokerAsPromised, withTestConfig } = require('rascal');

const api = new URL(String(process.env.AMQP_MANAGEMENT_URL));
const amqp = new URL(String(process.env.AMQP_URL));

/**
 * @param {string} method
 * @param {string} path
 * @returns {Promise<Response>}
 */
function call(method, path) {
  return fetch(`${api.origin}/api/${path}`, { method, headers: { authorization: `Basic ${btoa(`${api.username}:${api.password}`)}` } });
}

/** @returns {Promise<void>} */
async function main() {
  const broker = await BrokerAsPromised.create(withTestConfig({
    vhosts: {
      'rascal-suite': {
        assert: true,
        connection: {
          hostname: amqp.hostname, port: amqp.port, user: amqp.username, password: amqp.password,
          retry: { delay: 50, strategy: 'linear', min: 50, max: 50 },
          management: { hostname: api.hostname, port: api.port },
        },
        exchanges: ['events'],
        queues: ['mail'],
        bindings: ['events[user.#] -> mail'],
        publications: { joined: { exchange: 'events', routingKey: 'user.joined' } },
        subscriptions: { mail: { queue: 'mail' } },
      },
    },
  }));
  broker.on('error', () => {});
  const subscription = await broker.subscribe('mail');
  subscription.on('error', () => {});

  /** @param {string} name */
  const roundTrip = async (name) => {
    const [[, content, ack]] = await Promise.all([once(subscription, 'message'), broker.publish('joined', { name })]);
    assert.deepEqual(content, { name });
    ack();
  };
  await roundTrip('first');

  const recovered = new Promise((resolve) => broker.once('vhost_initialised', resolve));
  /** @type {{name: string}[]} */
  let connections = [];
  // RabbitMQ lists a connection some time after it opened.
  for (; connections.length === 0; await sleep(50)) {
    connections = /** @type {{name: string}[]} */ (await (await call('GET', 'vhosts/rascal-suite/connections')).json());
  }
  assert.equal((await call('DELETE', `connections/${encodeURIComponent(connections[0].name)}`)).status, 204);
  await recovered;
  await roundTrip('second');

  await broker.nuke();
  assert.equal((await call('GET', 'vhosts/rascal-suite')).status, 404);
  console.log('rascal: asserted a vhost, recovered from a closed connection, and deleted the vhost');
}

main();
