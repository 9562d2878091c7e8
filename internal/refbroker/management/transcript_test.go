package management_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/refbroker/server"
	st "github.com/conform/conform/internal/testkit"
)

var (
	update = flag.Bool("update", false, "rewrite the answers in testdata; then compare them with RabbitMQ")
	lag    = flag.Duration("lag", st.Patience, "how long RabbitMQ's statistics get to catch up")
)

// A transcript in testdata has requests, each followed by its answer on an indented line:
//
//	[USER:] METHOD PATH [BODY] [  # but FIELD,...]
//
// The fields after "but" are not compared with RabbitMQ's. In a path, <NAME> stands for the last value of a field of that
// name. A line such as "! connect" names one of the [actions]. Its vhosts and users are named "mt", or "mt-" and a word.
var requestLine = regexp.MustCompile(`^(?:(\S+): )?([A-Z]+) (\S+) ?(.*?) *(?:# but (\S+))?$`)

// actions are what clients do between the requests.
var actions = map[string]func(*node){
	"connect": func(n *node) {
		n.client = st.Open(st.Must(amqp.DialConfig("amqp://mt-app:secret@"+n.amqp+"/mt", amqp.Config{
			Heartbeat: 50 * time.Second, ChannelMax: 100, FrameSize: 65536,
			Properties: amqp.Table{"connection_name": "billing", "retries": int32(3), "nested": amqp.Table{"on": true}},
		})))
	},
	"hold two of five messages": func(n *node) {
		c := n.client
		Expect(cmp.Or(c.Confirm(false), c.Qos(2, 0, false))).To(Succeed())
		c.Declare("work", nil)
		c.Send("work", "1", "2", "3", "4", "5")
		deliveries := st.Must(c.Consume("work", "worker", false, false, false, false, amqp.Table{"x-priority": int32(5)}))
		st.Next(deliveries)
		st.Next(deliveries)
	},
	"own a queue, and wait in line at another": func(n *node) {
		c := st.Open(n.client.Conn)
		Expect(c.Tx()).To(Succeed())
		st.Must(c.QueueDeclare("own", false, false, true, false, nil))
		c.Declare("single", amqp.Table{"x-single-active-consumer": true})
		st.Must(c.Consume("own", "owner", true, true, false, false, nil))
		for _, tag := range []string{"first", "second"} {
			st.Must(c.Consume("single", tag, false, false, false, false, nil))
		}
	},
	"be closed for maintenance": func(n *node) { expectClosed(n, "Closed via management plugin") },
	"be closed with the user":   func(n *node) { expectClosed(n, "user 'mt-app' is deleted") },
	"be closed with the vhost":  func(n *node) { expectClosed(n, "") },
	"be refused a declare": func(n *node) {
		Expect(n.client.QueueDeclare("more", true, false, false, false, nil)).Error().To(HaveField("Code", amqp.AccessRefused))
	},
}

func expectClosed(n *node, reason string) {
	Expect(st.Next(n.client.Ended)).To(And(HaveField("Code", amqp.ConnectionForced), HaveField("Reason", HaveSuffix(reason))))
}

// play calls ask for each request of a transcript, with the index of its line.
func play(lines []string, ask func(at int, user, request, body string, but []string), nodes ...*node) {
	for at, line := range lines {
		if action, isAction := strings.CutPrefix(line, "! "); isAction {
			Expect(actions).To(HaveKey(action))
			for _, n := range nodes {
				actions[action](n)
			}
		} else if line != "" && line[0] != '#' && line[0] != '\t' {
			parts := requestLine.FindStringSubmatch(line)
			Expect(parts).NotTo(BeNil(), line)
			ask(at, parts[1], parts[2]+" "+parts[3], parts[4], strings.Split(parts[5], ","))
		}
	}
}

// ask gives the status and the body of an answer, without what is peculiar to the node.
func (n *node) ask(user, request, body string) (int, any) {
	request = regexp.MustCompile(`<\w+>`).ReplaceAllStringFunc(request, func(field string) string {
		return url.PathEscape(n.last[strings.Trim(field, "<>")])
	})
	response := n.send(user, request, body)
	var answer any
	if json.Unmarshal([]byte(response.body), &answer) != nil {
		return response.status, response.body
	}
	return response.status, n.generalised("", answer)
}

var (
	// peculiar fields differ between any two nodes.
	peculiar  = []string{"port", "ports", "peer_port", "connected_at", "cluster_name", "original_cluster_name"}
	ports     = regexp.MustCompile(`(127\.0\.0\.1):\d+`)
	nodeNames = regexp.MustCompile(`^\w+@\S+$`)
	ownNames  = regexp.MustCompile(`^mt($|[-/])`)
	hashes    = regexp.MustCompile(`~[\w-]{6}$`)
)

func (n *node) generalised(key string, value any) any {
	if slices.Contains(peculiar, key) {
		return fmt.Sprintf("any %T", value)
	}
	switch v := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			fields[nodeNames.ReplaceAllString(key, "NODE")] = n.generalised(key, v[key])
		}
		return fields
	case []any:
		items := []any{}
		for _, item := range v {
			if !isForeign(item) {
				items = append(items, n.generalised("", item))
			}
		}
		return items
	case string:
		if n.last[key] = v; key == "password_hash" {
			// The salt is random.
			return fmt.Sprint(len(v), " letters")
		}
		return hashes.ReplaceAllString(nodeNames.ReplaceAllString(ports.ReplaceAllString(v, "$1:PORT"), "NODE"), "~HASH")
	}
	return value
}

// isForeign picks the rows that others have made on a RabbitMQ that is shared.
func isForeign(item any) bool {
	row, _ := item.(map[string]any)
	owner, has := row["vhost"].(string)
	if !has && (row["tags"] != nil || row["cluster_state"] != nil) {
		owner, has = row["name"].(string)
	}
	return has && !ownNames.MatchString(owner)
}

// freeForm fields hold what users wrote, so RabbitMQ's must have no more than ours.
var freeForm = []string{"arguments", "definition", "effective_policy_definition", "properties", "client_properties"}

// narrowed cuts RabbitMQ's answer down to the fields of ours, and takes ours for those that are not compared.
func narrowed(theirs, ours any, but []string) any {
	switch ours := ours.(type) {
	case map[string]any:
		if fields, isObject := theirs.(map[string]any); isObject {
			kept := map[string]any{}
			for key, value := range ours {
				if kept[key] = fields[key]; slices.Contains(but, key) {
					kept[key] = value
				} else if !slices.Contains(freeForm, key) {
					kept[key] = narrowed(fields[key], value, but)
				}
			}
			return kept
		}
	case []any:
		if items, isList := theirs.([]any); isList && len(items) == len(ours) {
			kept := []any{}
			for i := range items {
				kept = append(kept, narrowed(items[i], ours[i], but))
			}
			return kept
		}
	}
	return theirs
}

func written(status int, answer any) string {
	var line strings.Builder
	if answer != "" {
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		Expect(encoder.Encode(answer)).To(Succeed())
	}
	return strings.TrimSpace(fmt.Sprint(status, " ", line.String()))
}

func realRabbitMQ() *node {
	api, broker := os.Getenv("RABBITMQ_MANAGEMENT_URL"), os.Getenv("RABBITMQ_URL")
	if api == "" || broker == "" {
		Skip("RABBITMQ_MANAGEMENT_URL and RABBITMQ_URL name no RabbitMQ")
	}
	n := &node{api: st.Must(url.Parse(api)), amqp: st.Must(url.Parse(broker)).Host, last: map[string]string{}}
	DeferCleanup(func() {
		for _, kind := range []string{"users", "vhosts"} {
			_, rows := n.ask("", "GET "+kind, "")
			for _, row := range rows.([]any) {
				n.send("", "DELETE "+kind+"/"+url.PathEscape(row.(map[string]any)["name"].(string)), "")
			}
		}
	})
	return n
}

var _ = Describe("the transcript", func() {
	paths, _ := filepath.Glob("testdata/*.txt")
	for _, path := range paths {
		read := func() []string { return strings.Split(string(st.Must(os.ReadFile(path))), "\n") }

		It(path+" has the answers of the reference broker", func() {
			lines, ours := read(), startNode(server.Config{})
			if *update {
				lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "\t") })
			}
			play(lines, func(at int, user, request, body string, _ []string) {
				if answer := "\t" + written(ours.ask(user, request, body)); *update {
					lines[at] += "\n" + answer
				} else {
					Expect(answer).To(Equal(lines[at+1]), "%s:%d: %s", path, at+1, lines[at])
				}
			}, ours)
			if *update {
				Expect(os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600)).To(Succeed())
			}
		})

		It(path+" goes the same way on RabbitMQ", Label("long"), func() {
			theirs := realRabbitMQ()
			_, about := theirs.ask("", "GET overview", "")
			ours := startNode(server.Config{Profile: st.Must(profile.Named("rabbitmq-" + about.(map[string]any)["rabbitmq_version"].(string)))})
			lines := read()
			var differences []string
			play(lines, func(at int, user, request, body string, but []string) {
				status, answer := ours.ask(user, request, body)
				// RabbitMQ's counts and lists follow events by some seconds, so a read is repeated until they have caught up.
				for deadline := time.Now().Add(*lag); ; time.Sleep(50 * time.Millisecond) {
					theirStatus, theirAnswer := theirs.ask(user, request, body)
					if got, want := written(status, answer), written(theirStatus, narrowed(theirAnswer, answer, but)); got == want {
						return
					} else if !strings.HasPrefix(request, "GET") || time.Now().After(deadline) {
						differences = append(differences, fmt.Sprintf("%s:%d: %s\n  ours     %s\n  RabbitMQ %s", path, at+1, lines[at], got, want))
						return
					}
				}
			}, ours, theirs)
			if len(differences) > 0 {
				Fail(strings.Join(differences, "\n"))
			}
		})
	}
})
