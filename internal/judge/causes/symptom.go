package causes

import (
	"cmp"
	"strings"

	"github.com/conform/conform/internal/run/result"
)

// reach says what else than a defect of its own could bring a symptom about.
type reach int

const (
	// own is a symptom that no other defect has as a side effect, such as a changed body.
	own reach = iota
	// knockOn is mostly a defect of its own, but can follow from a message being in the wrong place.
	knockOn
	// drift says only that the broker's state has left the right one. What was asked for tells such defects apart.
	drift
)

// kind is the first part of a symptom's name. The other parts fill the blanks of its phrase.
type kind struct {
	reach    reach
	severity result.Severity
	phrase   string
}

// kinds has the symptoms, by the names that results.json and known-failures files give them. The names are stable.
var kinds = map[string]kind{
	"lost":           {drift, result.Loss, "messages are lost"},
	"doubled":        {drift, result.Loss, "messages are doubled"},
	"missing":        {drift, result.Behaviour, "a message that should be in a queue is not"},
	"extra":          {drift, result.Behaviour, "a queue has a message that it should not have"},
	"undelivered":    {drift, result.Behaviour, "a consumer does not get a message"},
	"overdelivered":  {drift, result.Behaviour, "a consumer gets a message that it should not get"},
	"order":          {drift, result.Behaviour, "messages come in the wrong order"},
	"other-message":  {drift, result.Behaviour, "another message comes than the one that is due"},
	"timing":         {drift, result.Behaviour, "a message expires too early or too late"},
	"consumers":      {drift, result.Behaviour, "a queue has the wrong number of consumers"},
	"queue-gone":     {drift, result.Behaviour, "a queue is gone too soon"},
	"remains":        {drift, result.Behaviour, "a queue or exchange stays that should be gone"},
	"missing-return": {drift, result.Behaviour, "an unroutable mandatory message is not returned"},
	"extra-return":   {drift, result.Behaviour, "a message is returned that should not be"},
	"verdict":        {drift, result.Behaviour, "a publish gets an ack for a nack, or the reverse"},

	"refused":       {knockOn, result.Behaviour, "a valid _ is refused with _"},
	"accepted":      {knockOn, result.Behaviour, "_ is accepted where it must be refused with _"},
	"not-flagged":   {knockOn, result.Behaviour, "a redelivery does not have redelivered set"},
	"flagged":       {knockOn, result.Behaviour, "a first delivery has redelivered set"},
	"envelope":      {knockOn, result.Corruption, "a message arrives with another exchange or routing key"},
	"field":         {knockOn, result.Behaviour, "_ is wrong"},
	"count":         {knockOn, result.Detail, "_ has the wrong message count"},
	"confirms":      {knockOn, result.Behaviour, "a confirm is missing, doubled or out of place"},
	"early-confirm": {knockOn, result.Behaviour, "a confirm comes before the message's return"},
	"cancel-notice": {knockOn, result.Behaviour, "the broker's basic.cancel is missing or misplaced"},

	"died":        {own, result.Crash, "the broker dies on _"},
	"hung":        {own, result.Crash, "the broker hangs on _"},
	"unanswered":  {own, result.Crash, "_ gets no answer"},
	"dropped":     {own, result.Crash, "the connection breaks on _"},
	"garbage":     {own, result.Corruption, "the broker sends frames that do not parse"},
	"body":        {own, result.Corruption, "a body arrives changed"},
	"property":    {own, result.Corruption, "a message arrives with its _ changed"},
	"returned":    {own, result.Corruption, "a message is returned with its _ changed"},
	"stray":       {own, result.Behaviour, "the broker sends _ when nothing called for it"},
	"wrong-code":  {own, result.Detail, "a refusal has _ where _ is right"},
	"wrong-blame": {own, result.Detail, "a refusal names the wrong method"},
	"type":        {own, result.Detail, "_ has the wrong type"},
	// A check that says no more than its name is its own symptom. A client's checks are all such.
	"check": {own, result.Behaviour, ""},
}

func kindName(symptom string) string {
	name, _, _ := strings.Cut(symptom, "/")
	return name
}

func kindOf(symptom string) kind { return kinds[kindName(symptom)] }

// phraseOf is empty for a symptom that only a failure's own message can describe.
func phraseOf(symptom string) string {
	phrase := kindOf(symptom).phrase
	for _, part := range strings.Split(symptom, "/")[1:] {
		phrase = strings.Replace(phrase, "_", strings.ReplaceAll(part, "_", " "), 1)
	}
	return phrase
}

// ruleSymptoms gives the symptom of each property, and of each check of the fixed cases and difference in lockstep,
// where the name alone tells it.
var ruleSymptoms = invert(map[string][]string{
	"lost": {
		"routed-is-kept", "confirmed-is-kept", "committed-is-kept", "unsettled-comes-back", "dead-letters-arrive", "durable-survives",
	},
	"doubled": {"nothing-is-doubled"},
	"missing": {"too-few-ready", "get-empty-for-get-ok", "get-finds-ready-messages", "delivery-limit-is-not-early"},
	"extra": {
		"too-many-ready", "get-ok-for-get-empty", "routes-only-where-bound", "unsent-stays-unsent", "transient-does-not-survive",
		"purged-is-gone", "delivery-limit-holds", "length-limit-holds", "loops-are-dropped", "dead-letters-only-for-cause",
		"drops-only-the-head-when-full",
	},
	"undelivered": {"missing-deliver", "no-message-waits-beside-room", "progress"},
	"overdelivered": {
		"extra-deliver", "delivers-only-to-consumers", "prefetch-is-never-exceeded", "higher-consumer-first", "consumers-take-turns",
		"one-active-consumer", "shares", "deliveries",
	},
	"order": {
		"wrong-message", "first-in-first-out", "higher-priority-first", "two-high-for-each-normal", "requeue-keeps-its-place",
		"dead-letters-keep-their-order", "dead-letter-order",
	},
	"timing":         {"never-expires-early", "expires-only-at-the-head", "never-delivered-late", "retry-waits-its-delay", "too-early", "too-late"},
	"consumers":      {"consumer-count", "count-matches-consumers"},
	"queue-gone":     {"queue-gone"},
	"remains":        {"queue-remains", "deleted"},
	"missing-return": {"missing-return", "unroutable-mandatory-returns", "basic.return"},
	"extra-return":   {"extra-return", "returns-only-unroutable", "returns-once"},
	"verdict":        {"ack-for-nack", "nack-for-ack", "nacks-only-when-full", "full-queue-refuses", "verdicts", "acked"},
	"confirms": {
		"confirm", "missing-ack", "missing-nack", "extra-ack", "extra-nack", "each-publish-gets-a-verdict",
		"no-publish-gets-two-verdicts",
	},
	"early-confirm":      {"return-precedes-ack"},
	"not-flagged":        {"redelivery-is-flagged"},
	"flagged":            {"first-delivery-is-not-flagged"},
	"envelope":           {"route", "exchange", "routing-key", "envelope-is-kept"},
	"field/delivery-tag": {"delivery-tag", "delivery-tags-count-up"},
	"cancel-notice":      {"missing-cancel", "extra-cancel", "cancel-is-announced", "basic.cancel"},
	"body":               {"body", "delivers-only-what-was-published"},
	"wrong-blame":        {"failing-method", "class-id", "method-id"},
})

func invert(lists map[string][]string) map[string]string {
	inverse := map[string]string{}
	for key, list := range lists {
		for _, item := range list {
			inverse[item] = key
		}
	}
	return inverse
}

// anyDrift is the theme of a symptom that fits any defect of the state.
const anyDrift = "any"

// themes join the symptoms that one defect tends to show together. So do the names of some kinds, and any other symptom is a theme of its own.
var themes = invert(map[string][]string{
	"too few":  {"lost", "missing", "undelivered", "extra-return", "queue-gone"},
	"too many": {"doubled", "extra", "overdelivered", "missing-return", "remains"},
	anyDrift:   {"other-message"},
})

func themeOf(symptom string) string {
	switch name := kindName(symptom); {
	case name == "property", name == "returned", name == "count":
		return name
	case symptom == "field/x-death", symptom == "field/x-first-death_or_x-last-death":
		return "deaths"
	default:
		return cmp.Or(themes[name], symptom)
	}
}
