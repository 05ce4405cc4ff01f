package command

import "github.com/spf13/cobra"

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
