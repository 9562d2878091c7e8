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

//go:embed amqp091go/*.go amqplib/driver.cjs pika/driver.py
var sources embed.FS

const goLibrary = "github.com/rabbitmq/amqp091-go"

// Names lists the built-in drivers.
func Names() []string { return []string{"amqp091-go", "amqplib", "pika"} }

// Prepare unpacks the named driver into the empty folder scratch, and returns the command that runs it on the
// library that dir resolves. An empty dir is the current directory.
func Prepare(ctx context.Context, name, dir, scratch string) (Command, error) {
	if err := os.CopyFS(scratch, sources); err != nil {
		return Command{}, err
	}
	switch strings.ToLower(name) {
	case "amqp091-go":
		return buildGo(ctx, dir, scratch)
	case "amqplib":
		return interpret(name, dir, "node", filepath.Join(scratch, "amqplib", "driver.cjs"))
	case "pika":
		// Run with -c, Python looks in the current directory first, and so finds a checkout.
		const run = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
		return interpret(name, dir, "python3", "-c", run, filepath.Join(scratch, "pika", "driver.py"))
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
	version, err := runGo(ctx, dir, "list", "-m", "-f", versionFormat, goLibrary)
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
	if _, err := runGo(ctx, dir, args...); err != nil {
		return Command{}, fmt.Errorf("the amqp091-go driver does not build here: %w", err)
	}
	return Command{Args: []string{program}, Dir: dir}, nil
}

// runGo returns the command's output, or its first complaint as the error.
func runGo(ctx context.Context, dir string, args ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	if err == nil {
		return strings.TrimSpace(string(output)), nil
	}
	for line := range strings.Lines(complaints.String()) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "go: downloading") {
			return "", errors.New(text.Line(strings.TrimSpace(line)))
		}
	}
	return "", err
}
