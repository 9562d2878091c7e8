import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.*;
import java.io.*;
import java.math.BigDecimal;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/** The gate's driver for RabbitMQ's Java client 5. It needs nothing but the client and Java 17. */
final class Driver {
    private static final PrintStream OUTPUT = new PrintStream(new FileOutputStream(FileDescriptor.out), false, UTF_8);
    private static final Map<String, Object> HANDLES = new ConcurrentHashMap<>();
    // The client's guide advises against sharing a channel between threads, so only calls on different channels overlap.
    private static final String HELLO = """
        {"protocol":1,"library":"amqp-client","version":"%s","styles":[{"name":"default",\
        "features":["overlap-channels","confirm-wait","transactions"],\
        "recovery":{"topology":["channels","consumers","transient-topology","all-topology"]},\
        "listeners":{"basic.deliver":["Consumer"],"basic.cancel":["Consumer"],"consumer.ended":["Consumer"],\
        "basic.return":["ReturnListener"],"confirm":["ConfirmListener"],"channel.closed":["ShutdownListener"],\
        "connection.blocked":["BlockedListener"],"connection.unblocked":["BlockedListener"],"connection.closed":["ShutdownListener"]}}]}""";

    /** A JSON object from the gate. */
    private record Fields(Map<?, ?> members) {
        String text(String name) { return (String) members.get(name); }
        boolean flag(String name) { return Boolean.TRUE.equals(members.get(name)); }
        long whole(String name) { return (Long) members.get(name); }
        Integer number(String name) { return members.containsKey(name) ? Integer.valueOf(Math.toIntExact(whole(name))) : null; }
        Fields inner(String name) { return new Fields((Map<?, ?>) members.get(name)); }
        Map<String, Object> table(String name) { return members.get(name) instanceof Map<?, ?> typed ? remap(typed, Driver::toValue) : null; }
    }

    public static void main(String[] arguments) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        OUTPUT.println(HELLO.formatted(new ConnectionFactory().getClientProperties().get("version")));
        ExecutorService threads = Executors.newCachedThreadPool();
        new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(line -> {
            Fields call = new Fields((Map<?, ?>) new Json(line).read());
            threads.execute(() -> answer(call));
        });
        Runtime.getRuntime().halt(0);
    }

    private static Map<String, Object> object(Object... namesAndValues) {
        Map<String, Object> members = new HashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) members.put((String) namesAndValues[i], namesAndValues[i + 1]);
        return members;
    }

    private static void emit(String event, String on, String via, Map<String, Object> data) {
        OUTPUT.println(Json.write(object("event", event, "on", on, "via", via, "data", data)));
    }

    private static void answer(Fields call) {
        Map<String, Object> answer = object("id", call.whole("id"));
        try {
            answer.put("result", perform(call, call.inner("args")));
        } catch (Exception error) {
            answer.put("error", describe(error));
        }
        OUTPUT.println(Json.write(answer));
    }

    private static Map<String, Object> describe(Throwable error) {
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            Method reason = cause instanceof ShutdownSignalException signal ? signal.getReason() : null;
            if (reason instanceof AMQP.Channel.Close close) return object("code", close.getReplyCode(), "text", close.getReplyText());
            if (reason instanceof AMQP.Connection.Close close) return object("code", close.getReplyCode(), "text", close.getReplyText());
        }
        return object("code", error instanceof AuthenticationFailureException ? AMQP.ACCESS_REFUSED : 0, "text", error.toString(),
            "unsupported", error instanceof ArithmeticException);
    }

    private static Map<String, Object> perform(Fields call, Fields a) throws Exception {
        Object handle = HANDLES.get(Objects.toString(call.text("on")));
        if (handle instanceof Channel channel) return performOn(channel, call, a);
        switch (call.text("call")) {
            case "connection.open" -> connect(call.text("as"), a);
            case "connection.close" -> ((Connection) handle).close();
            case "channel.open" -> openChannel(call.text("as"), ((Connection) handle).createChannel(), a.flag("confirm"));
            default -> { } // a ping
        }
        return object();
    }

    private static void connect(String name, Fields a) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(a.text("url"));
        factory.setAutomaticRecoveryEnabled(!a.text("recovery").isEmpty());
        factory.setNetworkRecoveryInterval(10);
        factory.setHandshakeTimeout(600_000);
        if (a.whole("heartbeat") > 0) factory.setRequestedHeartbeat(a.number("heartbeat"));
        Connection connection = factory.newConnection();
        HANDLES.put(name, connection);
        connection.addShutdownListener(signal -> emit("connection.closed", name, "ShutdownListener", describe(signal)));
        connection.addBlockedListener(reason -> emit("connection.blocked", name, "BlockedListener", object("reason", reason)),
            () -> emit("connection.unblocked", name, "BlockedListener", null));
        if (connection instanceof Recoverable recoverable) {
            recoverable.addRecoveryListener(new RecoveryListener() {
                @Override public void handleRecovery(Recoverable r) { emit("connection.recovered", name, "RecoveryListener", null); }
                @Override public void handleRecoveryStarted(Recoverable r) { }
            });
        }
    }

    private static void openChannel(String name, Channel channel, boolean confirm) throws IOException {
        if (channel == null) throw new IOException("createChannel returned null: no channel number is free");
        if (confirm) channel.confirmSelect();
        HANDLES.put(name, channel);
        channel.addShutdownListener(signal -> emit("channel.closed", name, "ShutdownListener", describe(signal)));
        channel.addConfirmListener((tag, multiple) -> emit("confirm", name, "ConfirmListener", object("delivery-tag", tag, "multiple", multiple, "acked", true)),
            (tag, multiple) -> emit("confirm", name, "ConfirmListener", object("delivery-tag", tag, "multiple", multiple, "acked", false)));
        channel.addReturnListener((code, text, exchange, key, properties, body) -> emit("basic.return", name, "ReturnListener",
            content(new Envelope(0, false, exchange, key), properties, body, "reply-code", code, "reply-text", text)));
    }

    private static Map<String, Object> performOn(Channel ch, Fields call, Fields a) throws Exception {
        String queue = a.text("queue"), exchange = a.text("exchange"), key = a.text("routing-key"), tag = a.text("consumer-tag");
        Map<String, Object> table = a.table("arguments");
        switch (call.text("call")) {
            case "queue.declare" -> {
                AMQP.Queue.DeclareOk ok = a.flag("passive") ? ch.queueDeclarePassive(queue)
                    : ch.queueDeclare(queue, a.flag("durable"), a.flag("exclusive"), a.flag("auto-delete"), table);
                return object("queue", ok.getQueue(), "message-count", count(ok.getMessageCount()), "consumer-count", count(ok.getConsumerCount()));
            }
            case "queue.purge" -> { return object("message-count", count(ch.queuePurge(queue).getMessageCount())); }
            case "queue.delete" -> { return object("message-count", count(ch.queueDelete(queue, a.flag("if-unused"), a.flag("if-empty")).getMessageCount())); }
            case "basic.get" -> {
                GetResponse got = ch.basicGet(queue, a.flag("no-ack"));
                return got == null ? object("empty", true) : content(got.getEnvelope(), got.getProps(), got.getBody(), "message-count", count(got.getMessageCount()));
            }
            case "exchange.declare" -> {
                if (a.flag("passive")) ch.exchangeDeclarePassive(exchange);
                else ch.exchangeDeclare(exchange, a.text("type"), a.flag("durable"), a.flag("auto-delete"), a.flag("internal"), table);
            }
            case "exchange.delete" -> ch.exchangeDelete(exchange, a.flag("if-unused"));
            case "exchange.bind" -> ch.exchangeBind(a.text("destination"), a.text("source"), key, table);
            case "exchange.unbind" -> ch.exchangeUnbind(a.text("destination"), a.text("source"), key, table);
            case "queue.bind" -> ch.queueBind(queue, exchange, key, table);
            case "queue.unbind" -> ch.queueUnbind(queue, exchange, key, table);
            case "basic.qos" -> ch.basicQos(a.number("prefetch-count"), a.flag("global"));
            case "basic.consume" -> ch.basicConsume(queue, a.flag("no-ack"), tag, false, a.flag("exclusive"), table, consumer(ch, call.text("on"), call.whole("id")));
            case "basic.cancel" -> ch.basicCancel(tag);
            case "basic.publish" -> ch.basicPublish(exchange, key, a.flag("mandatory"), properties(a.inner("properties")), Base64.getDecoder().decode(a.text("body")));
            case "basic.ack" -> ch.basicAck(a.whole("delivery-tag"), a.flag("multiple"));
            case "basic.nack" -> ch.basicNack(a.whole("delivery-tag"), a.flag("multiple"), a.flag("requeue"));
            case "basic.reject" -> ch.basicReject(a.whole("delivery-tag"), a.flag("requeue"));
            case "confirm.wait" -> { if (!ch.waitForConfirms()) throw new IOException("waitForConfirms returned false"); }
            case "tx.select" -> ch.txSelect();
            case "tx.commit" -> ch.txCommit();
            case "tx.rollback" -> ch.txRollback();
            case "channel.close" -> ch.close();
            default -> throw new IllegalArgumentException("no such call: " + call.text("call"));
        }
        return object();
    }

    /** Java has no unsigned int, so an application reads a large count this way. */
    private static long count(int bits) { return Integer.toUnsignedLong(bits); }

    private static Consumer consumer(Channel channel, String on, long id) {
        return new DefaultConsumer(channel) {
            @Override public void handleDelivery(String tag, Envelope envelope, AMQP.BasicProperties properties, byte[] body) {
                emit("basic.deliver", on, "Consumer", content(envelope, properties, body, "consumer-tag", tag, "call", id));
            }
            @Override public void handleCancel(String tag) {
                emit("basic.cancel", on, "Consumer", object("consumer-tag", tag));
                handleCancelOk(tag);
            }
            @Override public void handleCancelOk(String tag) { emit("consumer.ended", on, "Consumer", object("call", id)); }
            @Override public void handleShutdownSignal(String tag, ShutdownSignalException signal) { handleCancelOk(tag); }
        };
    }

    private static AMQP.BasicProperties properties(Fields p) {
        return new AMQP.BasicProperties(p.text("content-type"), p.text("content-encoding"), p.table("headers"), p.number("delivery-mode"), p.number("priority"),
            p.text("correlation-id"), p.text("reply-to"), p.text("expiration"), p.text("message-id"), p.text("timestamp") == null ? null : date(p.text("timestamp")),
            p.text("type"), p.text("user-id"), p.text("app-id"), null);
    }

    private static Map<String, Object> content(Envelope envelope, AMQP.BasicProperties p, byte[] body, Object... more) {
        Map<String, Object> message = object(more);
        message.putAll(object("exchange", envelope.getExchange(), "routing-key", envelope.getRoutingKey(), "delivery-tag", envelope.getDeliveryTag(),
            "redelivered", envelope.isRedeliver(), "body", Base64.getEncoder().encodeToString(body)));
        message.put("properties", object("content-type", p.getContentType(), "content-encoding", p.getContentEncoding(), "delivery-mode", p.getDeliveryMode(),
            "priority", p.getPriority(), "correlation-id", p.getCorrelationId(), "reply-to", p.getReplyTo(), "expiration", p.getExpiration(),
            "message-id", p.getMessageId(), "type", p.getType(), "user-id", p.getUserId(), "app-id", p.getAppId(),
            "headers", fromValue(p.getHeaders()).get("table"), "timestamp", fromValue(p.getTimestamp()).get("timestamp")));
        return message;
    }

    private static Date date(String seconds) { return new Date(Math.multiplyExact(Long.parseLong(seconds), 1000)); }

    private static Map<String, Object> remap(Map<?, ?> table, UnaryOperator<Object> change) {
        Map<String, Object> changed = new HashMap<>();
        table.forEach((key, value) -> changed.put((String) key, change.apply(value)));
        return changed;
    }

    private static Object toValue(Object typed) {
        Map.Entry<?, ?> only = ((Map<?, ?>) typed).entrySet().iterator().next();
        if (only.getValue() instanceof Map<?, ?> table) return remap(table, Driver::toValue);
        if (only.getValue() instanceof List<?> array) return array.stream().map(Driver::toValue).toList();
        if (!(only.getValue() instanceof String text)) return only.getValue();
        return switch ((String) only.getKey()) {
            case "int8" -> Byte.valueOf(text);
            case "uint8", "int16" -> Short.valueOf(text);
            case "uint16", "int32" -> Integer.valueOf(text);
            case "uint32", "int64" -> Long.valueOf(text);
            case "float32" -> Float.valueOf(text);
            case "float64" -> Double.valueOf(text);
            case "decimal" -> new BigDecimal(text);
            case "timestamp" -> date(text);
            case "bytes" -> Base64.getDecoder().decode(text);
            default -> text;
        };
    }

    private static Map<String, Object> fromValue(Object value) {
        if (value == null || value instanceof Boolean) return object(value == null ? "void" : "bool", value);
        if (value instanceof Map<?, ?> table) return object("table", remap(table, Driver::fromValue));
        if (value instanceof List<?> array) return object("array", array.stream().map(Driver::fromValue).toList());
        if (value instanceof byte[] bytes) return object("bytes", Base64.getEncoder().encodeToString(bytes));
        if (value instanceof Date date) return object("timestamp", Long.toString(date.getTime() / 1000));
        if (value instanceof LongString text) {
            return Arrays.equals(text.toString().getBytes(UTF_8), text.getBytes()) ? object("string", text.toString()) : fromValue(text.getBytes());
        }
        return object(value instanceof BigDecimal ? "decimal" : value instanceof Float ? "float32" : value instanceof Double ? "float64" : "int64", value.toString());
    }

    /** As much of JSON as the gate writes, since the JDK has none and the class path is the user's. */
    private static final class Json {
        private final String text;
        private int at;

        Json(String text) { this.text = text; }

        Object read() {
            int start = at++;
            if (text.charAt(start) == '"') return readString();
            if (text.charAt(start) == '[' || text.charAt(start) == '{') {
                List<Object> items = new ArrayList<>();
                while ("]}".indexOf(text.charAt(at)) < 0) {
                    items.add(read());
                    if (",:".indexOf(text.charAt(at)) >= 0) at++;
                }
                return text.charAt(at++) == ']' ? items : object(items.toArray());
            }
            while (",]}".indexOf(text.charAt(at)) < 0) at++;
            String word = text.substring(start, at);
            return word.equals("null") ? null : word.endsWith("e") ? Boolean.valueOf(word) : (Object) Long.valueOf(word);
        }

        private String readString() {
            StringBuilder read = new StringBuilder();
            for (char c = text.charAt(at++); c != '"'; c = text.charAt(at++)) {
                if (c != '\\') read.append(c);
                else if (text.charAt(at++) == 'u') read.append((char) Integer.parseInt(text, at, at += 4, 16));
                else read.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at - 1))));
            }
            return read.toString();
        }

        static String write(Object value) {
            if (value instanceof List<?> items) return items.stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
            if (value instanceof Map<?, ?> members) {
                return members.entrySet().stream().map(m -> write(m.getKey()) + ":" + write(m.getValue())).collect(Collectors.joining(",", "{", "}"));
            }
            if (!(value instanceof String text)) return String.valueOf(value);
            StringBuilder quoted = new StringBuilder("\"");
            for (char c : text.toCharArray()) {
                if (c < ' ' || c == '"' || c == '\\') quoted.append("\\u").append(HexFormat.of().toHexDigits(c));
                else quoted.append(c);
            }
            return quoted.append('"').toString();
        }
    }
}
