// Package drivers holds the source of the built-in drivers, and makes each ready to run on the version of its
// library that a directory resolves. A [Process] is a running driver, and a [Pool] lends them to cases and replaces
// those that can no longer be trusted.
package drivers

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/conform/conform/internal/text"
)

//go:embed amqp091go/*.go amqplib/driver.cjs java/Driver.java python/*.py
var sources embed.FS

const goLibrary = "github.com/rabbitmq/amqp091-go"

// Names lists the built-in drivers.
func Names() []string {
	return []string{"aio-pika", "amqp091-go", "amqplib", "java", "pika", "py-amqp"}
}

// Prepare unpacks the named driver into the empty folder scratch, and returns the command that runs it on the
// library that dir resolves. An empty dir is the current directory.
func Prepare(ctx context.Context, name, dir, scratch string) (Command, error) {
	if err := os.CopyFS(scratch, sources); err != nil {
		return Command{}, err
	}
	switch name = strings.ToLower(name); name {
	case "amqp091-go":
		return buildGo(ctx, dir, scratch)
	case "amqplib":
		return interpret(name, dir, "node", filepath.Join(scratch, "amqplib", "driver.cjs"))
	case "java":
		return buildJava(ctx, dir, filepath.Join(scratch, "java"))
	case "aio-pika", "pika", "py-amqp":
		// Run with -c, Python looks in the current directory first, and so finds a checkout.
		run := "import sys; sys.path.insert(0, sys.argv[1]); import drive_" + strings.ReplaceAll(name, "-", "_")
		return interpret(name, dir, "python3", "-c", run, filepath.Join(scratch, "python"))
	}
	return Command{}, fmt.Errorf("unknown driver %q%s", name, text.Suggest(name, Names()))
}

func interpret(name, dir string, args ...string) (Command, error) {
	if err := need(args[0], name); err != nil {
		return Command{}, err
	}
	return Command{Args: args, Dir: dir}, nil
}

func need(program, name string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("the %s driver needs %s, which is not on PATH", name, program)
	}
	return nil
}

// buildGo compiles files that lie outside the module, which go resolves with that module's requirements
// and without changing it.
func buildGo(ctx context.Context, dir, scratch string) (Command, error) {
	if err := need("go", "amqp091-go"); err != nil {
		return Command{}, err
	}
	const versionFormat = `{{with .Replace}}{{or .Version "checkout"}}{{else}}{{.Version}}{{end}}`
	version, err := runTool(ctx, dir, "go", "list", "-m", "-f", versionFormat, goLibrary)
	if err != nil {
		return Command{}, fmt.Errorf(`this directory has no Go module that requires amqp091-go: run "go get %s" in one (%w)`, goLibrary, err)
	}
	files, err := fs.Glob(sources, "amqp091go/*.go")
	if err != nil {
		return Command{}, err
	}
	program := filepath.Join(scratch, "driver.exe")
	args := []string{"build", "-o", program, "-ldflags", "-X main.version=" + cmp.Or(strings.TrimPrefix(version, "v"), "checkout")}
	for _, file := range files {
		args = append(args, filepath.Join(scratch, file))
	}
	if _, err := runTool(ctx, dir, "go", args...); err != nil {
		return Command{}, fmt.Errorf("the amqp091-go driver does not build here: %w", err)
	}
	return Command{Args: []string{program}, Dir: dir}, nil
}

// debianJars are the Java client and its logging library, where Debian and Ubuntu install them.
var debianJars = []string{"/usr/share/java/amqp-client.jar", "/usr/share/java/slf4j-api.jar"}

// buildJava compiles the driver once, against the client on the class path.
func buildJava(ctx context.Context, dir, folder string) (Command, error) {
	if err := cmp.Or(need("java", "java"), need("javac", "java")); err != nil {
		return Command{}, err
	}
	const separator, remedy = string(os.PathListSeparator), "set CLASSPATH to the jars of amqp-client and of its dependencies"
	path := strings.TrimSpace(os.Getenv("CLASSPATH"))
	if path == "" {
		if _, err := os.Stat(debianJars[0]); err != nil {
			return Command{}, errors.New("the java driver has no client to test: " + remedy)
		}
		path = strings.Join(debianJars, separator)
	}
	// These processes are many and short-lived, so a quick start counts for more than peak speed.
	const quickCompiler, smallCollector = "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"
	if _, err := runTool(ctx, dir, "javac", "-J"+quickCompiler, "-J"+smallCollector, "-nowarn", "-proc:none", "-implicit:none", "-XDstringConcat=inline",
		"-cp", path, "-d", folder, filepath.Join(folder, "Driver.java")); err != nil {
		return Command{}, fmt.Errorf("the java driver does not build: use JDK 17 or later, and %s (%s)", remedy, strings.TrimPrefix(err.Error(), folder+string(os.PathSeparator)))
	}
	return Command{Args: []string{"java", quickCompiler, smallCollector, "-XX:-UsePerfData", "-cp", folder + separator + path, "Driver"}, Dir: dir}, nil
}

// runTool returns the program's output, or its first complaint as the error.
func runTool(ctx context.Context, dir, program string, args ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	if err == nil {
		return strings.TrimSpace(string(output)), nil
	}
	for line := range strings.Lines(complaints.String()) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "go: downloading") && !strings.HasPrefix(line, "Picked up ") {
			return "", errors.New(text.Line(strings.TrimSpace(line)))
		}
	}
	return "", err
}
