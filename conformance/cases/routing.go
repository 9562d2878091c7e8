package cases

import (
	"fmt"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// matchesKeys binds a queue with the key, and expects the hits in it and none of the misses.
func matchesKeys(t *story, kind, binding string, hits, misses []string) {
	ch := t.Channel()
	x := ch.Exchange("x", kind)
	q := ch.BoundQueue("q", x, binding)
	for _, key := range slices.Concat(misses, hits) {
		ch.Publish(x, key, keyLabel(key))
	}
	var labels []string
	for _, key := range hits {
		labels = append(labels, keyLabel(key))
	}
	ch.Holds(q, labels...)
}

func keyLabel(key string) string { return "<" + key + ">" }

func keys(list ...string) []string { return list }

func topic(name, rule, pattern string, hits, misses []string) testCase {
	return testCase{Name: name, Rule: rule, Run: func(t *story) { matchesKeys(t, "topic", pattern, hits, misses) }}
}

func citing(from source, c testCase) testCase {
	c.Source = from
	return c
}

var queueBind = group{Path: "queue/bind", Source: spec("queue.bind"), Cases: []testCase{{
	Name: "missing-queue", Source: spec("queue.bind, rule must-exist"),
	Rule: "Binding a missing queue is a channel error 404.",
	Run: func(t *story) {
		ch := t.Channel()
		ch.Answers(&wire.QueueBind{Queue: t.Name("q"), Exchange: ch.Exchange("x", "direct")}, wire.NotFound)
	},
}, {
	Name: "missing-exchange", Source: spec("queue.bind, rule exchange-existence"),
	Rule: "Binding to a missing exchange is a channel error 404, and leaves no binding behind.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Answers(&wire.QueueBind{Queue: q, Exchange: t.Name("x")}, wire.NotFound)
		ch.Publish(ch.Exchange("x", "fanout"), "", "m1")
		ch.Holds(q)
	},
}, {
	Name: "duplicate", Source: spec("queue.bind, rule duplicates"),
	Rule: "Binding twice makes one binding: one copy arrives, and one unbind removes it.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k")
		ch.Bind(q, x, "k")
		ch.Publish(x, "k", "m1")
		ch.Holds(q, "m1")
		ch.Unbind(q, x, "k")
		ch.Publish(x, "k", "m2")
		ch.Holds(q)
	},
}, {
	Name: "takes-effect-at-once", Source: section("4.6"),
	Rule: "A binding serves a publisher on another connection from bind-ok on, though its last message went nowhere.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x, publisher := ch.Exchange("x", "direct"), t.Channel()
		publisher.Publish(x, "k", "m1")
		publisher.Holds(q)
		ch.Bind(q, x, "k")
		publisher.Publish(x, "k", "m2")
		publisher.Holds(q, "m2")
	},
}, {
	Name: "several-exchanges", Source: spec("queue.bind, rule binding-count"), On: both,
	Rule: "One queue collects from bindings to several exchanges.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		for _, name := range series(1, 5) {
			ch.Bind(q, ch.Exchange(name, "direct"), "k")
			ch.Publish(t.Name(name), "k", name)
		}
		ch.HoldsInAnyOrder(q, series(1, 5)...)
	},
}, {
	Name: "no-wait", Source: spec("domain no-wait"),
	Rule: "With no-wait the binding is made, in time for the next publish, and no reply is sent.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Exchange("x", "direct")
		ch.Send(&wire.QueueBind{Queue: q, Exchange: x, RoutingKey: "k", NoWait: true})
		ch.Publish(x, "k", "m1")
		ch.Holds(q, "m1")
	},
}}}

var queueUnbind = group{Path: "queue/unbind", Source: spec("queue.unbind"), Cases: []testCase{{
	Name: "only-that-binding",
	Rule: "An unbind removes that binding alone, not those of other keys or queues, and no messages.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q, other := ch.BoundQueue("q", x, "k1"), ch.BoundQueue("other", x, "k1")
		ch.Bind(q, x, "k2")
		ch.Publish(x, "k1", "m1")
		ch.Count(q, 1)
		t.Channel().Unbind(q, x, "k1")
		ch.Publish(x, "k1", "m2")
		ch.Publish(x, "k2", "m3")
		ch.Holds(q, "m1", "m3")
		ch.Holds(other, "m1", "m2")
	},
}, {
	Name: "missing-binding",
	Rule: "Removing a binding that does not exist succeeds in RabbitMQ, and in any case removes no other.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k")
		ch.Answers(&wire.QueueUnbind{Queue: q, Exchange: x, RoutingKey: "other"}, accepted, bySpecAlone(t, wire.NotFound, anyConnectionError)...)
		ch.Publish(x, "k", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "missing-ends", Source: spec("queue.unbind, rule must-exist"),
	Rule: "Unbinding a missing queue, or from a missing exchange, succeeds in RabbitMQ; the specification says 404.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		ch.Answers(&wire.QueueUnbind{Queue: t.Name("missing"), Exchange: ch.Exchange("x", "direct")}, accepted, bySpecAlone(t, wire.NotFound, anyConnectionError)...)
		ch.Answers(&wire.QueueUnbind{Queue: q, Exchange: t.Name("missing")}, accepted, bySpecAlone(t, wire.NotFound, anyConnectionError)...)
	},
}, {
	Name: "arguments-identify", Needs: feature.HeadersExchange,
	Rule: "Bindings that differ in their arguments alone are distinct, and an unbind names one, in any key order.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "headers")
		q := ch.BoundQueue("q", x, "", "x-match", "all", "a", "1")
		ch.Bind(q, x, "", "x-match", "all", "a", "2")
		ch.Bind(q, x, "", "x-match", "all")
		ch.Unbind(q, x, "", "a", "1", "x-match", "all")
		ch.Unbind(q, x, "", "x-match", "all")
		ch.Publish(x, "", "m1", headers("a", "1"))
		ch.Publish(x, "", "m2", headers("a", "2"))
		ch.Holds(q, "m2")
	},
}, {
	Name: "shared-prefix", Needs: feature.TopicExchange,
	Rule: "Removing a topic pattern leaves the longer and shorter ones that start like it.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "topic")
		q := ch.BoundQueue("q", x, "a")
		ch.Bind(q, x, "a.*")
		ch.Bind(q, x, "a.*.c")
		ch.Unbind(q, x, "a.*")
		for _, key := range keys("a", "a.b", "a.b.c") {
			ch.Publish(x, key, key)
		}
		ch.Holds(q, "a", "a.b.c")
		ch.Unbind(q, x, "a.*.c")
		ch.Publish(x, "a.b.c", "gone")
		ch.Publish(x, "a", "kept")
		ch.Holds(q, "kept")
	},
}}}

var routingDirect = group{Path: "routing/direct", Source: section("3.1.3.1"), Cases: []testCase{{
	Name: "exact",
	Rule: "A key matches only itself: not a prefix, an extension, another case or other spacing.",
	Run: func(t *story) {
		matchesKeys(t, "direct", "ab", keys("ab"), keys("a", "abc", "ab.c", "AB", "ab ", " ab", ""))
	},
}, {
	Name: "no-wildcards",
	Rule: "* and # are ordinary characters to a direct exchange.",
	Run:  func(t *story) { matchesKeys(t, "direct", "*.#", keys("*.#"), keys("a", "a.b", "*", "#")) },
}, {
	Name: "empty-key", Source: observed,
	Rule: "An empty binding key matches the empty routing key alone.",
	Run:  func(t *story) { matchesKeys(t, "direct", "", keys(""), keys("a", " ", t.Name("q"))) },
}, {
	Name: "longest-key", Source: section("4.2.5.3"),
	Rule: "All 255 bytes of a key count.",
	Run: func(t *story) {
		start := strings.Repeat("é", 127)
		matchesKeys(t, "direct", start+"a", keys(start+"a"), keys(start+"b", start))
	},
}, {
	Name: "several-queues", On: both,
	Rule: "Every queue bound with the key gets a copy.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		first, other, second := ch.BoundQueue("q1", x, "k"), ch.BoundQueue("other", x, "j"), ch.BoundQueue("q2", x, "k")
		ch.Publish(x, "k", "m1")
		ch.Holds(first, "m1")
		ch.Holds(second, "m1")
		ch.Holds(other)
	},
}, {
	Name: "ignores-arguments", Source: observed,
	Rule: "A direct exchange neither checks nor matches a binding's arguments.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k", "x-match", "some", "a", "1")
		ch.Publish(x, "k", "m1")
		ch.Holds(q, "m1")
	},
}, {
	Name: "many-keys",
	Rule: "Each of a queue's forty binding keys works.",
	Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Exchange("x", "direct")
		for _, key := range series(1, 40) {
			ch.Bind(q, x, key)
		}
		for _, key := range series(0, 41) {
			ch.Publish(x, key, key)
		}
		ch.Holds(q, series(1, 40)...)
	},
}, {
	Name: "ignores-delay-header", Source: observed,
	Rule: "The header x-delay, which a plugin's exchange type reads, delays nothing.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "direct")
		q := ch.BoundQueue("q", x, "k")
		ch.Publish(x, "k", "m1", headers("x-delay", int32(forever)))
		ch.Holds(q, "m1")
	},
}, {
	Name: "any-number-of-hashes", Source: observed,
	Rule: "The limit on # words in a topic pattern does not apply to the key of a direct binding.",
	Run:  func(t *story) { matchesKeys(t, "direct", "#.#.#", keys("#.#.#"), keys("a.b.c")) },
}}}

var routingFanout = group{Path: "routing/fanout", Source: section("3.1.3.2"), Cases: []testCase{{
	Name: "ignores-keys",
	Rule: "A fanout exchange looks at neither the binding key nor the routing key.",
	Run:  func(t *story) { matchesKeys(t, "fanout", "a", keys("a", "b", "", "a.b"), nil) },
}, {
	Name: "every-queue",
	Rule: "Each of twenty bound queues gets a copy.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		var queues []string
		for n := range 20 {
			queues = append(queues, ch.BoundQueue(fmt.Sprint("q", n), x, ""))
		}
		ch.Publish(x, "", "m1")
		for _, q := range queues {
			ch.Holds(q, "m1")
		}
	},
}, {
	Name: "one-copy", Source: spec("queue.bind, rule unique"),
	Rule: "A queue bound under two keys gets one copy, and still gets it when one of the two is removed.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		q := ch.BoundQueue("q", x, "a")
		ch.Bind(q, x, "b")
		ch.Publish(x, "", "m1")
		ch.Holds(q, "m1")
		ch.Unbind(q, x, "a")
		ch.Publish(x, "", "m2")
		ch.Holds(q, "m2")
	},
}, {
	Name: "copies-are-independent", Source: section("3.1.3"), On: both,
	Rule: "Acknowledging or returning one queue's copy does nothing to another's.",
	Run: func(t *story) {
		ch := t.Channel()
		x := ch.Exchange("x", "fanout")
		acked, returned, untouched := ch.BoundQueue("q1", x, ""), ch.BoundQueue("q2", x, ""), ch.BoundQueue("q3", x, "")
		ch.Publish(x, "", "m1", persistent, sized(10_000))
		ch.Get(acked, "m1").Ack()
		ch.Get(returned, "m1")
		ch.Close()
		ch.Holds(returned, "m1*")
		ch.Holds(untouched, "m1")
		ch.Holds(acked)
	},
}}}

var routingTopic = group{Path: "routing/topic", Source: section("3.1.3.3"), Needs: feature.TopicExchange, Cases: []testCase{
	topic("literal", "A pattern without wildcards matches whole words, in the same case and order.",
		"a.b", keys("a.b"), keys("a", "b", "a.b.c", "c.a.b", "a.bc", "b.a", "A.b", "aXb", "ab")),
	topic("star-alone", "* is exactly one word, which the empty key lacks.", "*", keys("a", "word9"), keys("", "a.b")),
	topic("star-first", "A leading * takes exactly one word.", "*.b", keys("a.b", "b.b"), keys("b", "a.a.b", "a.b.c")),
	topic("star-middle", "A * in the middle takes exactly one word.", "a.*.c", keys("a.b.c", "a.c.c"), keys("a.c", "a.b.b.c", "a.b")),
	topic("star-last", "A final * takes exactly one word.", "a.*", keys("a.b"), keys("a", "a.b.c", "b.b")),
	topic("hash-alone", "# matches every key, the empty one too.", "#", keys("", "a", "a.b", "a.b.c.d.e.f"), nil),
	topic("hash-first", "A leading # takes zero or more words.", "#.c", keys("c", "b.c", "a.b.c", "c.c"), keys("c.d", "bc", "")),
	topic("hash-middle", "A # in the middle takes zero or more words.", "a.#.c", keys("a.c", "a.b.c", "a.b.b.b.c"), keys("a", "c", "a.b", "a.c.d", "ac")),
	topic("hash-last", "A final # takes zero or more words.", "a.#", keys("a", "a.b", "a.b.c"), keys("ab", "ab.c", "b.a", "")),
	topic("hash-backtracks", "# goes on past a word that only looks like the rest of the pattern.",
		"#.a.b", keys("a.a.b", "a.b.a.b", "a.c.a.a.b"), keys("a.b.a", "a.c.b")),
	topic("two-hashes", "Each of two # takes zero or more words.", "#.b.#", keys("b", "a.b", "b.c", "a.a.b.c.c", "b.b.b"), keys("a.c", "ab.c", "")),
	topic("adjacent-hashes", "Two # in a row are as good as one.", "a.#.#", keys("a", "a.b", "a.b.c.d"), keys("b", "")),
	topic("hash-then-star", "#.* needs at least one word.", "#.*", keys("a", "a.b", "a.b.c"), keys("")),
	topic("stars-around-hash", "*.#.* needs at least two words.", "*.#.*", keys("a.b", "a.b.c", "a.b.c.d"), keys("a", "")),
	topic("empty-pattern", "The empty pattern matches the empty key alone.", "", keys(""), keys("a", "a.b")),
	topic("many-words", "A key may have 128 words, and the last of them counts.",
		strings.Repeat("*.", 127)+"z", keys(strings.Repeat("a.", 127)+"z"), keys(strings.Repeat("a.", 127)+"y", strings.Repeat("a.", 126)+"z")),
	citing(observed, topic("empty-words", "An empty word is a word.", "a.*", keys("a."), keys("a..", "a..b", ".a"))),
	citing(observed, topic("empty-word-in-pattern", "An empty word in a pattern matches an empty word alone.", "a..b", keys("a..b"), keys("a.b", "a.x.b"))),
	citing(observed, topic("wildcard-inside-word", "* and # are ordinary characters inside a word.", "a*.b#", keys("a*.b#"), keys("a.b", "ax.bx", "aa.b"))),
	citing(observed, topic("wildcard-in-key", "* and # are ordinary words in a routing key.", "a.b.*", keys("a.b.#", "a.b.*"), keys("a.*.c", "a.#", "#"))),
	citing(observed, topic("any-characters", "A word may hold any characters, and none is special as in a regular expression.",
		"a+.(b|c).*", keys("a+.(b|c).é-/ _"), keys("aa.b.x", "a.c.x"))),
	{
		Name: "one-copy", Source: spec("queue.bind, rule unique"), On: both,
		Rule: "A queue gets one copy however many of its patterns match, and in however many ways.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			x := ch.Exchange("x", "topic")
			for _, pattern := range keys("a.a.a", "a.*.*", "#", "#.a.#") {
				ch.Bind(q, x, pattern)
			}
			ch.Publish(x, "a.a.a", "m1")
			ch.Holds(q, "m1")
		},
	}, {
		Name: "all-patterns-tried",
		Rule: "A literal match for one queue does not hide the wildcard matches of others.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "topic")
			queues := []string{ch.BoundQueue("q1", x, "a.b"), ch.BoundQueue("q2", x, "a.*"), ch.BoundQueue("q3", x, "*.b"), ch.BoundQueue("q4", x, "a.b.#")}
			ch.Publish(x, "a.b", "m1")
			for _, q := range queues {
				ch.Holds(q, "m1")
			}
		},
	}, {
		Name: "three-hashes", Source: observed,
		Rule: "A pattern may have three # words, except in RabbitMQ 4.3, which refuses it with 406.",
		Run: func(t *story) {
			if t.Profile.TopicHashesMax == 0 {
				matchesKeys(t, "topic", "#.a.#.b.#", keys("a.b", "x.a.y.b.z"), keys("b.a"))
				return
			}
			ch, q := queueWith(t)
			ch.Answers(&wire.QueueBind{Queue: q, Exchange: ch.Exchange("x", "topic"), RoutingKey: "#.a.#.b.#"}, wire.PreconditionFailed)
		},
	},
}}

type tables = []wire.Table

func table(pairs ...any) wire.Table { return wire.NewTable(pairs...) }

// byHeaders binds a queue with the arguments, and expects the hits in it and none of the misses.
func byHeaders(name, rule string, binding wire.Table, hits, misses tables) testCase {
	return testCase{Name: name, Rule: rule, Run: func(t *story) {
		ch, q := queueWith(t)
		x := ch.Exchange("x", "headers")
		ch.Call(&wire.QueueBind{Queue: q, Exchange: x, RoutingKey: "bound", Arguments: binding})
		var labels []string
		for _, sent := range slices.Concat(misses, hits) {
			labels = append(labels, sent.String())
			ch.Publish(x, "published", sent.String(), properties(wire.Properties{Headers: sent}))
		}
		ch.Holds(q, labels[len(misses):]...)
	}}
}

var headersGuide = source{Level: feature.LevelDocumented, Text: "https://www.rabbitmq.com/tutorials/amqp-concepts#exchange-headers"}

var routingHeaders = group{Path: "routing/headers", Source: section("3.1.3.4"), Needs: feature.HeadersExchange, Cases: []testCase{
	byHeaders("all", "x-match all needs every pair, whatever the routing key and the other headers.",
		table("x-match", "all", "a", "1", "b", "2", "c", "3"),
		tables{table("a", "1", "b", "2", "c", "3"), table("z", "0", "c", "3", "b", "2", "a", "1")},
		tables{table("a", "1", "b", "2"), table("b", "2", "c", "3"), table("a", "1", "b", "9", "c", "3"), nil}),
	byHeaders("any", "x-match any needs one pair, whichever it is, and gives one copy for several.",
		table("x-match", "any", "a", "1", "b", "2", "c", "3"),
		tables{table("a", "1"), table("c", "3"), table("a", "9", "b", "2"), table("a", "1", "b", "2")},
		tables{table("a", "2"), table("d", "1"), table("x-match", "any"), nil}),
	byHeaders("exact-values", "Names and string values are compared exactly.", table("x-match", "all", "a", "red"),
		tables{table("a", "red")}, tables{table("a", "Red"), table("A", "red"), table("a", "reddish"), table("a", "")}),
	byHeaders("void-tests-presence", "A binding field without a value matches any header of that name.", table("x-match", "all", "a", nil),
		tables{table("a", "1"), table("a", false), table("a", nil)}, tables{table("b", "1"), nil}),
	byHeaders("all-skips-x", "With x-match all, binding fields that start with x- are not compared.", table("x-match", "all", "a", "1", "x-b", "2"),
		tables{table("a", "1"), table("a", "1", "x-b", "9")}, tables{table("x-b", "2")}),
	byHeaders("any-skips-x", "With x-match any, binding fields that start with x- are not compared.", table("x-match", "any", "a", "1", "x-b", "2", "xc", "3"),
		tables{table("a", "1"), table("xc", "3")}, tables{table("x-b", "2")}),
	byHeaders("booleans-and-numbers", "Values other than strings match too, false and zero among them.", table("x-match", "any", "a", false, "n", int32(0)),
		tables{table("a", false), table("n", int32(0))}, tables{table("a", true), table("n", int32(1)), table("z", "1")}),
	citing(observed, byHeaders("default-is-all", "Without x-match, all pairs are needed.", table("a", "1", "b", "2"),
		tables{table("a", "1", "b", "2")}, tables{table("a", "1"), table("b", "2")})),
	citing(observed, byHeaders("all-of-nothing", "x-match all with no pairs matches everything.", table("x-match", "all"), tables{table("a", "1"), nil}, nil)),
	citing(observed, byHeaders("any-of-nothing", "x-match any with no pairs matches nothing.", table("x-match", "any"), nil, tables{table("a", "1"), nil})),
	citing(observed, byHeaders("integer-widths", "Integers match across widths, but not a float or a string.", table("n", int32(1)),
		tables{table("n", int8(1)), table("n", int16(1)), table("n", int64(1))}, tables{table("n", 1.0), table("n", "1"), table("n", true), table("n", 1<<32+1)})),
	citing(headersGuide, byHeaders("all-with-x", "x-match all-with-x compares the fields that start with x- too.", table("x-match", "all-with-x", "a", "1", "x-b", "2"),
		tables{table("a", "1", "x-b", "2")}, tables{table("a", "1"), table("a", "1", "x-b", "9"), table("x-b", "2")})),
	citing(headersGuide, byHeaders("any-with-x", "x-match any-with-x compares the fields that start with x- too.", table("x-match", "any-with-x", "a", "1", "x-b", "2"),
		tables{table("x-b", "2"), table("a", "1")}, tables{table("x-b", "9"), table("x-match", "any-with-x")})),
	{
		Name: "invalid-match", Source: observed,
		Rule: "Any other x-match is refused with 406.",
		Run: func(t *story) {
			ch, q := queueWith(t)
			x := ch.Exchange("x", "headers")
			for _, match := range []any{"some", "ALL", 1} {
				ch.Answers(&wire.QueueBind{Queue: q, Exchange: x, Arguments: table("x-match", match)}, wire.PreconditionFailed)
			}
		},
	}, {
		Name: "one-copy", Source: spec("queue.bind, rule unique"),
		Rule: "A queue gets one copy however many of its header bindings match.",
		Run: func(t *story) {
			ch := t.Channel()
			x := ch.Exchange("x", "headers")
			q := ch.BoundQueue("q", x, "", "x-match", "all", "a", "1")
			ch.Bind(q, x, "", "x-match", "any", "b", "2")
			ch.Publish(x, "", "m1", headers("a", "1", "b", "2"))
			ch.Holds(q, "m1")
		},
	},
}}
