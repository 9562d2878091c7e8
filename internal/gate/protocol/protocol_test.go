package protocol_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

func everyType() wire.Table {
	return wire.NewTable("bool", true, "i8", int8(-128), "u8", uint8(255), "i16", int16(-1), "u16", uint16(65535), "i32", int32(math.MinInt32),
		"u32", uint32(math.MaxUint32), "i64", int64(math.MinInt64), "f32", float32(0.1), "f64", -math.MaxFloat64, "inf", math.Inf(-1), "nan", math.NaN(),
		"decimal", wire.Decimal{Scale: 255, Value: 7}, "time", wire.Timestamp(math.MaxUint64), "text", "é\x00", "bytes", []byte{0xff}, "empty", []byte(nil),
		"void", nil, "array", wire.Array{wire.Array{}, wire.NewTable("body", "not base64")})
}

// seen parses the field value that a driver reported.
func seen(typed string) wire.Table {
	GinkgoHelper()
	message, err := protocol.ParseMessage([]byte(`{"id":1,"result":{"headers":{"v":` + typed + `}}}`))
	Expect(err).NotTo(HaveOccurred())
	return message.Data
}

func header(value any) wire.Table { return wire.NewTable("headers", wire.NewTable("v", value)) }

var _ = Describe("a request", func() {
	It("is one line of plain JSON, with typed field tables", func() {
		Expect(protocol.Request{ID: 7, Call: "basic.publish", On: "a", Args: wire.NewTable(
			"mandatory", true, "body", []byte("hi"), "properties", wire.NewTable("priority", 256, "timestamp", 1<<60, "headers", wire.NewTable("n", int8(-1))),
		)}.Line()).To(And(HaveSuffix("}\n"), MatchJSON(`{"id":7,"call":"basic.publish","on":"a","args":{"mandatory":true,"body":"aGk=",
			"properties":{"priority":256,"timestamp":"1152921504606846976","headers":{"n":{"int8":"-1"}}}}}`)))
	})

	It("keeps every field type when a driver echoes it", func() {
		args := wire.NewTable("properties", wire.NewTable("headers", everyType()))
		line, err := protocol.Request{ID: 1, Args: args}.Line()
		Expect(err).NotTo(HaveOccurred())
		echo, err := protocol.ParseMessage(bytes.Replace(line, []byte(`"args"`), []byte(`"result"`), 1))
		Expect(err).NotTo(HaveOccurred())
		Expect(protocol.CompareFields(args, echo.Data)).To(BeNil())
	})
})

var _ = Describe("comparing", func() {
	DescribeTable("accepts the same value in the application's own type",
		func(sent any, typed string) { Expect(protocol.CompareFields(header(sent), seen(typed))).To(BeNil()) },
		Entry("a wider integer", int8(-1), `{"int64":"-1"}`),
		Entry("an untyped number", uint32(math.MaxUint32), `{"number":"4294967295"}`),
		Entry("a JSON number", int16(5), `{"int32":5}`),
		Entry("a widened float", float32(0.1), `{"float64":"0.10000000149011612"}`),
		Entry("a float in its shortest form", float32(0.1), `{"float32":"0.1"}`),
		Entry("a decimal in another form", wire.Decimal{Scale: 2, Value: 12340}, `{"decimal":"1.234E+2"}`),
		Entry("a NaN", math.NaN(), `{"float64":"nan"}`),
		Entry("bytes for a string that is not text", "\xff", `{"bytes":"/w=="}`),
	)

	DescribeTable("names the type of a value that changed",
		func(sent any, typed, field string) {
			Expect(protocol.CompareFields(header(sent), seen(typed))).To(HaveField("Field", field))
		},
		Entry("a sign", int64(-30000), `{"number":"18446744073709521616"}`, "headers/int64"),
		Entry("a rounding", int64(1<<53+1), `{"number":"9007199254740992"}`, "headers/int64"),
		Entry("a float made an integer", 3.0, `{"int32":"3"}`, "headers/float64"),
		Entry("a timestamp made a number", wire.Timestamp(5), `{"number":"5"}`, "headers/timestamp"),
		Entry("a boolean made a number", true, `{"number":"1"}`, "headers/bool"),
		Entry("an infinity's sign", math.Inf(1), `{"float64":"-Infinity"}`, "headers/float64"),
		Entry("text made bytes", "a", `{"bytes":"YQ=="}`, "headers/string"),
		Entry("bytes made text", []byte("a"), `{"string":"a"}`, "headers/bytes"),
		Entry("a value deep down", wire.Array{wire.NewTable("k", int8(1))}, `{"array":[{"table":{"k":{"int8":"2"}}}]}`, "headers/int8"),
		Entry("a short array", wire.Array{nil}, `{"array":[]}`, "headers/array"),
		Entry("a lost key", wire.NewTable("k", nil), `{"table":{}}`, "headers/key"),
		Entry("an extra key", wire.Table{}, `{"table":{"k":{"void":null}}}`, "headers/key"),
	)

	DescribeTable("grades a difference",
		func(sent any, typed string, grade protocol.Grade) {
			Expect(protocol.CompareFields(header(sent), seen(typed))).To(HaveField("Grade", grade))
		},
		Entry("a decimal as the nearest double", wire.Decimal{Scale: 2, Value: 12345}, `{"number":"123.45"}`, protocol.Tolerable),
		Entry("a decimal without its scale", wire.Decimal{Scale: 2, Value: 12345}, `{"number":"12345"}`, protocol.Altered),
		Entry("a rounding beyond 53 bits", int64(1<<53+1), `{"number":"9007199254740992"}`, protocol.Limit),
		Entry("a wrong sign beyond 53 bits", int64(1<<53+1), `{"number":"-9007199254740992"}`, protocol.Altered),
		Entry("replaced bytes in a string", "\xff", `{"string":"\ufffd"}`, protocol.Limit),
		Entry("replaced text", "é", `{"string":"\ufffd"}`, protocol.Altered),
		Entry("a grave difference behind a slight one", wire.Array{wire.Decimal{Scale: 1, Value: 5}, true}, `{"array":[{"number":"0.5"},{"bool":false}]}`, protocol.Altered),
	)

	It("takes a missing field for its zero value, and for nothing else", func() {
		Expect(protocol.CompareFields(wire.NewTable("queue", "", "count", uint32(0), "flag", false, "body", []byte{}), nil)).To(BeNil())
		Expect(protocol.CompareFields(wire.NewTable("properties", wire.NewTable("priority", uint8(1))), nil)).To(HaveField("Got", "no priority"))
	})
})

var refused = map[string]string{
	`debug output`:                      "is not a message",
	`{"id":1}`:                          `one of "result" and "error"`,
	`{"id":1,"result":{},"error":{}}`:   `one of "result" and "error"`,
	`{"id":1,"result":{}} {"id":2}`:     "one JSON object",
	`{"event":"basic.deliver"}`:         `an event has "on"`,
	`{"event":"basic.delivr","on":"a"}`: `did you mean "basic.deliver"`,
	`{"id":1,"result":{"body":"!"}}`:    "base64",

	`{"id":1,"result":{"headers":{"k":7}}}`:                                                                     "an object with one member",
	`{"id":1,"result":{"headers":{"k":{"int8":"1.5"}}}}`:                                                        "not a valid int8",
	`{"id":1,"result":{"headers":{"k":{"long":"1"}}}}`:                                                          "not a type of number",
	`{"id":1,"result":{"headers":{"k":{"decimal":"1e999999999"}}}}`:                                             "not a valid decimal",
	`{"id":1,"result":{"headers":{"k":` + strings.Repeat(`{"array":[`, 200) + strings.Repeat(`]}`, 200) + `}}}`: "nest deeper",
}

var _ = Describe("parsing", func() {
	It("says what is wrong with a message", func() {
		for line, complaint := range refused {
			Expect(protocol.ParseMessage([]byte(line))).Error().To(MatchError(ContainSubstring(complaint)), line)
		}
	})

	It("passes over members that it does not know", func() {
		message, err := protocol.ParseMessage([]byte(`{"id":3,"later":1,"error":{"text":"no","code":null,"stack":["a"],"unsupported":true}}`))
		Expect(err).NotTo(HaveOccurred())
		Expect(message.Unsupported()).To(BeTrue())
		Expect(message.Data).To(Equal(wire.NewTable("text", "no", "unsupported", true)))
	})

	DescribeTable("says what is wrong with a hello",
		func(members, complaint string) {
			Expect(protocol.ParseHello(fmt.Appendf(nil, `{"protocol":1,"library":"x","styles":[{"name":"s"}],%s}`, members))).Error().To(MatchError(ContainSubstring(complaint)))
		},
		Entry(nil, `"protocol":2`, "names protocol 2"),
		Entry(nil, `"library":""`, `lacks "library"`),
		Entry(nil, `"patience":-1`, `"patience" must be`),
		Entry(nil, `"styles":[]`, `1 to 16 "styles"`),
		Entry(nil, `"styles":[{"name":"s"},{"name":"s"}]`, "of its own"),
		Entry(nil, `"styles":[{"name":"s","features":["transaction"]}]`, `did you mean "transactions"`),
		Entry(nil, `"styles":[{"name":"s","listeners":{"confirms":["x"]}}]`, `did you mean "confirm"`),
		Entry(nil, `"styles":[{"name":"s","omits":{"basic.return":["body"]}}]`, `member to omit`),
		Entry(nil, `"styles":[{"name":"s","recovery":{"on":["channel"]}}]`, `did you mean "channels"`),
	)
})

func FuzzParse(f *testing.F) {
	for line := range refused {
		f.Add([]byte(line))
	}
	line, _ := protocol.Request{ID: 1, Args: wire.NewTable("body", []byte("b"), "properties", wire.NewTable("timestamp", 1, "headers", everyType()))}.Line()
	f.Add(bytes.Replace(line, []byte(`"args"`), []byte(`"result"`), 1))
	f.Add([]byte(`{"event":"confirm","on":"a","via":"v","data":{"delivery-tag":1e3,"acked":true}}`))
	f.Add([]byte(`{"protocol":1,"library":"x","styles":[{"name":"s","features":["transactions"],"listeners":{"confirm":["v"]},"recovery":{"on":["channels"]}}]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if hello, err := protocol.ParseHello(line); err == nil && (len(hello.Styles) == 0 || !json.Valid(line)) {
			t.Errorf("accepted the hello %+v", hello)
		}
		message, err := protocol.ParseMessage(line)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Errorf("the error %q is not one inert line", err)
			}
			return
		}
		if difference := protocol.CompareFields(message.Data, message.Data); difference != nil {
			t.Errorf("a message differs from itself: %+v", difference)
		}
		if summary := protocol.Summary(message.Data); strings.ContainsAny(summary, "\n\x1b") {
			t.Errorf("the summary %q is not one inert line", summary)
		}
		protocol.Int(message.Data, "delivery-tag")
	})
}
