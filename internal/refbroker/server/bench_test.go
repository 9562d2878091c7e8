package server_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

const (
	unconfirmed = 100
	bodySize    = 256
	// roundSize is how many messages one broker carries before the other has its turn.
	roundSize = 50_000
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// buildConform returns the binary that CONFORM names, or else builds one.
func buildConform(b *testing.B) string {
	if path := os.Getenv("CONFORM"); path != "" {
		return path
	}
	path := filepath.Join(b.TempDir(), "conform")
	if output, err := exec.Command("go", "build", "-o", path, "../../../cmd/conform").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return path
}

// startServe runs the binary in a process of its own, as RabbitMQ is, and returns when it has opened a connection.
func startServe(b *testing.B, conform string) (url string, pid int) {
	serve := exec.Command(conform, "serve", "--listen", "127.0.0.1:0")
	output, err := serve.StdoutPipe()
	check(b, errors.Join(err, serve.Start()))
	b.Cleanup(func() { _, _ = serve.Process.Kill(), serve.Wait() })
	_, err = fmt.Fscanf(bufio.NewReader(output), "listening %s", &url)
	check(b, errors.Join(err, logIn(url)))
	return url, serve.Process.Pid
}

func logIn(url string) error {
	conn, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	return conn.Close()
}

// BenchmarkThroughput has serve and the RabbitMQ at CONFORM_URL take turns, and reports the median round of each.
func BenchmarkThroughput(b *testing.B) {
	urls := map[string]string{}
	urls["serve"], _ = startServe(b, buildConform(b))
	if url := os.Getenv("CONFORM_URL"); url != "" {
		urls["rabbitmq"] = url
	}
	rates := map[string][]float64{}
	for b.Loop() {
		for name, url := range urls {
			rate, err := carry(url, roundSize)
			check(b, err)
			rates[name] = append(rates[name], rate)
		}
	}
	for name := range urls {
		b.ReportMetric(median(rates[name]), name+"-msg/s")
	}
	if len(urls) > 1 {
		b.ReportMetric(median(rates["serve"])/median(rates["rabbitmq"]), "times-rabbitmq")
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func openChannel(url string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	ch, err := conn.Channel()
	return conn, ch, err
}

// carry passes messages from one publisher with confirms to one consumer that acks each, through an exclusive queue.
func carry(url string, messages int) (perSecond float64, err error) {
	consumerConn, consumer, err := openChannel(url)
	if err != nil {
		return 0, err
	}
	defer consumerConn.Close()
	publisherConn, publisher, err := openChannel(url)
	if err != nil {
		return 0, err
	}
	defer publisherConn.Close()
	queue, declareErr := consumer.QueueDeclare("", false, true, true, false, nil)
	deliveries, consumeErr := consumer.Consume(queue.Name, "", false, false, false, false, nil)
	if err := errors.Join(declareErr, consumeErr, publisher.Confirm(false)); err != nil {
		return 0, err
	}

	var group errgroup.Group
	started := time.Now()
	group.Go(func() error { return publishAll(publisher, queue.Name, messages) })
	group.Go(func() (err error) {
		for i := 0; i < messages && err == nil; i++ {
			err = (<-deliveries).Ack(false)
		}
		return err
	})
	err = group.Wait()
	return float64(messages) / time.Since(started).Seconds(), err
}

func publishAll(ch *amqp.Channel, queue string, messages int) error {
	confirms, message := ch.NotifyPublish(make(chan amqp.Confirmation, unconfirmed)), amqp.Publishing{Body: make([]byte, bodySize)}
	for i := range messages + unconfirmed {
		if i >= unconfirmed && !(<-confirms).Ack {
			return errors.New("a publish was not confirmed")
		}
		if i < messages {
			if err := ch.Publish("", queue, false, false, message); err != nil {
				return err
			}
		}
	}
	return nil
}

// BenchmarkStart times serve and a RabbitMQ 4.2.5 of its own from launch to an open connection, and reads their
// resident memory when idle. It needs Linux and micromamba.
func BenchmarkStart(b *testing.B) {
	const settle = 2 * time.Second
	conform, dir := buildConform(b), b.TempDir()
	rabbitmq := func(action string) string {
		output, err := exec.Command("../../../.ci/rabbitmq", action, dir).Output()
		check(b, err)
		return strings.TrimSpace(string(output))
	}
	// The first start installs RabbitMQ and makes its database, so it is not counted.
	b.Cleanup(func() { rabbitmq("stop") })
	rabbitmq("start")
	rabbitmq("stop")

	figures := map[string][]float64{}
	measure := func(name string, start func() (pid int)) {
		began := time.Now()
		pid := start()
		figures[name+"-start-ms"] = append(figures[name+"-start-ms"], time.Since(began).Seconds()*1000)
		time.Sleep(settle)
		figures[name+"-idle-MB"] = append(figures[name+"-idle-MB"], residentMegabytes(b, pid))
	}
	for b.Loop() {
		measure("serve", func() int {
			_, pid := startServe(b, conform)
			return pid
		})
		measure("rabbitmq", func() int {
			check(b, logIn(rabbitmq("start")))
			return numberIn(b, filepath.Join(dir, "pid"), 0)
		})
		rabbitmq("stop")
	}
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
	b.ReportMetric(median(figures["serve-start-ms"])/median(figures["rabbitmq-start-ms"]), "start-ratio")
	b.ReportMetric(median(figures["serve-idle-MB"])/median(figures["rabbitmq-idle-MB"]), "memory-ratio")
}

func residentMegabytes(b *testing.B, pid int) float64 {
	return float64(numberIn(b, fmt.Sprintf("/proc/%d/statm", pid), 1)*os.Getpagesize()) / 1e6
}

func numberIn(b *testing.B, path string, field int) int {
	content, err := os.ReadFile(path)
	check(b, err)
	n, err := strconv.Atoi(strings.Fields(string(content))[field])
	check(b, err)
	return n
}
