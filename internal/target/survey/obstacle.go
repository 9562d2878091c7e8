package survey

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/topology"
)

// Obstacle is a setting of the broker under which some cases cannot be judged.
type Obstacle struct {
	Kind Kind
	// Effect says what the broker does, and Advice what the user can do about it.
	Effect, Advice string

	// queueType is the one that a policy applies to, if it is about queues.
	queueType *topology.QueueType
	// touches reports whether the setting could matter to a case. It is nil for one that the broker names in a refusal.
	touches func(*usage) bool
	// overshadows means that the other policies of the queue type cannot be told, and hardly matter.
	overshadows bool
	// certainLoss means that a confirmed message went so soon that a policy would take the next one too.
	certainLoss bool
}

// Kind says how sure an obstacle is, and so what becomes of the run.
type Kind uint8

// The kinds.
const (
	// Inferred could also be a bug, so a run that meets it has no verdict.
	Inferred Kind = iota
	// Stated was named by the broker. The cases that meet it are skipped.
	Stated
	// Shared is a stated limit on what all cases use together, which fewer of them at a time may stay below.
	Shared
)

func (o *Obstacle) Error() string { return o.Effect }

// Wording is the effect, without the queue type if another of the obstacles has the same effect on another.
func (o *Obstacle) Wording(among []*Obstacle) string {
	if slices.ContainsFunc(among, func(other *Obstacle) bool { return other.queueType != o.queueType && other.untyped() == o.untyped() }) {
		return o.untyped()
	}
	return o.Effect
}

func (o *Obstacle) untyped() string {
	if o.queueType == nil {
		return o.Effect
	}
	return strings.Replace(o.Effect, o.queueType.Name+" queue", "queue", 1)
}

const ownVhost = "use a vhost that has no policies, or a --prefix that none matches"

// policy describes an effect on the queues of a type.
func policy(t *topology.QueueType, keys, effect string, touches func(*usage) bool) *Obstacle {
	return &Obstacle{
		Effect: fmt.Sprintf("%s, as under a policy with %s", effect, keys), Advice: ownVhost, queueType: t,
		touches: func(u *usage) bool { return (t == nil || u.queues[t] != nil) && touches(u) },
	}
}

// usage is what one session has done, as far as a setting could depend on it.
type usage struct {
	queues map[*topology.QueueType]*queueUsage
	// declaredAt and publishedAt are the times of the first of each, and now that of the latest look.
	declaredAt, publishedAt, now      time.Duration
	messages, bytes, largest          int
	deliveries, redeliveries, refused int
	// mandatory means such a publish to a named exchange.
	mandatory, globalPrefetch bool
}

type queueUsage struct{ limited, deadLetters bool }

// held is how long a message may have waited, and idle how long a queue may have.
func (u *usage) held() time.Duration {
	if u.messages == 0 {
		return 0
	}
	return u.now - u.publishedAt
}

func (u *usage) idle() time.Duration { return u.now - u.declaredAt }

// What RabbitMQ says when it refuses something because of a setting.
var (
	deniesAccess = regexp.MustCompile(`^403 .*access to (?:queue|exchange|topic) '`)
	sharedLimit  = regexp.MustCompile(`(connection|queue|exchange) limit (?:in vhost '.*' |in cluster |of )?\(?(\d+)\)? is reached|` +
		`(channel)s opened .* maximum allowed (?:user )?limit of \(?(\d+)`)
	channelMax      = regexp.MustCompile(`negotiated channel_max \((\d+)\)`)
	consumerMax     = regexp.MustCompile(`reached maximum \((\d+)\) of consumers per channel`)
	messageSize     = regexp.MustCompile(`larger than (?:configured )?max size (\d+)`)
	consumerTimeout = regexp.MustCompile(`acknowledgement on channel \d+ timed out\. Timeout value used: (\d+)`)
)

// limitIn returns nil unless the refusal names a limit on what all clients use together.
func limitIn(r refusal) *Obstacle {
	match := sharedLimit.FindStringSubmatch(string(r))
	if match == nil {
		return nil
	}
	effect := fmt.Sprintf("the broker has a %s limit of %s", cmp.Or(match[1], match[3]), cmp.Or(match[2], match[4]))
	return &Obstacle{Kind: Shared, Effect: effect, Advice: "raise it"}
}

// AtLimit reports whether a client's error is a refusal for lack of room, which shows that the broker is alive.
func AtLimit(err error) bool { return limitIn(refusalOf(err)) != nil }

// obstacleIn returns nil unless the refusal names a setting that differs from the profile's. A case that has set
// consumer timeouts may expect their closes.
func (s *Survey) obstacleIn(r refusal, prefix string, u *usage, ownTimeouts bool) *Obstacle {
	stated := func(advice, format string, args ...any) *Obstacle {
		return &Obstacle{Kind: Stated, Effect: fmt.Sprintf(format, args...), Advice: advice}
	}
	number := func(pattern *regexp.Regexp) (int, bool) {
		match := pattern.FindStringSubmatch(string(r))
		if match == nil {
			return 0, false
		}
		n, err := strconv.Atoi(match[1])
		return n, err == nil
	}
	if deniesAccess.MatchString(string(r)) && !deniesName(r, prefix) && !deniesName(r, s.standIn) {
		return stated("grant it the names that start with amq.", "the user may not use some names outside the prefix, such as those of server-named queues")
	}
	if n, ok := number(messageSize); ok && n != s.info.Profile.BodyMax && u.largest > n {
		return stated("raise it", "the broker has a max_message_size of %d", n)
	}
	if n, ok := number(channelMax); ok && s.info.OwnTuning && n == int(s.info.Profile.ChannelMax) {
		return stated("raise it", "the broker has a channel_max of %d", n)
	}
	if n, ok := number(consumerMax); ok {
		return stated("raise it", "the broker has a limit of %d consumers on a channel", n)
	}
	if n, ok := number(consumerTimeout); ok && !ownTimeouts && int64(n) != s.info.Profile.ConsumerTimeout.Milliseconds() &&
		u.now >= time.Duration(n)*time.Millisecond {
		return stated("raise it", "the broker has a consumer timeout of %d ms", n)
	}
	return limitIn(r)
}

// deniesName reports whether the refusal is of a name that starts so. The survey has shown that the user may use those
// under the prefix, so to refuse one is a mistake.
func deniesName(r refusal, start string) bool {
	return start != "" && (strings.Contains(string(r), "access to queue '"+start) || strings.Contains(string(r), "access to exchange '"+start))
}

func alarmObstacle(a Alarm) *Obstacle {
	return &Obstacle{Effect: a.Error(), Advice: "give the broker more memory or disk"}
}

// Obstacles lists the policies that were found.
func (s *Survey) Obstacles() []*Obstacle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.obstacles)
}

func (s *Survey) touching(u *usage) *Obstacle {
	for _, o := range s.Obstacles() {
		if o.touches(u) {
			return o
		}
	}
	return nil
}
