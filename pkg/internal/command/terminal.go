package command

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/navarch-io/navarch/pkg/internal/kube/printer"
)

// Format is the value of -o. If it is empty, the command prints text for people.
type Format string

// Add declares the flag.
func (f *Format) Add(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "Print data as json or yaml")
}

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("use json or yaml")
	}
	*f = Format(value)
	return nil
}

// Progress is where messages for people go: standard error with -o, so that they are not mixed with the data.
func (f *Format) Progress(c *cobra.Command) io.Writer {
	if *f != "" {
		return c.ErrOrStderr()
	}
	return c.OutOrStdout()
}

// Show writes a command's result in the format, or with printText if the user chose none.
func Show[T any](format Format, out io.Writer, result T, printText func(printer.Table, T)) error {
	if format == "" {
		table := printer.NewTable(out)
		printText(table, result)
		return table.Flush()
	}
	return format.Print(out, result)
}

// Print writes data in the format, which is not empty.
func (f *Format) Print(out io.Writer, data any) error {
	encoded, err := json.MarshalIndent(data, "", "  ")
	encoded = append(encoded, '\n')
	if err == nil && *f == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

// Confirm asks a question, and fails unless the answer is yes. The command needs a flag --yes.
func Confirm(ctx context.Context, in io.Reader, out io.Writer, question string) error {
	fmt.Fprint(out, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(out)
	return errors.New("not confirmed, so nothing was changed: answer y, or add --yes")
}

// Exit is an error that chooses the program's exit code. With no Err, nothing is printed.
type Exit struct {
	Code int
	Err  error
}

func (e Exit) Error() string {
	if e.Err == nil {
		return ""
	}
	return e.Err.Error()
}

func (e Exit) Unwrap() error { return e.Err }

// ExitOnFlagError makes a mistake in a command's flags end the program with code.
func ExitOnFlagError(c *cobra.Command, code int) {
	c.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return Exit{Code: code, Err: c.Parent().FlagErrorFunc()(c, err)}
	})
}
