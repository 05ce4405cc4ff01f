package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

const (
	passphraseVariable = "NAVARCH_BACKUP_PASSPHRASE"
	minPassphrase      = 12
)

var errNoTerminal = errors.New("there is no terminal to ask for a passphrase")

// encryption holds the flags that say who can read a new backup.
type encryption struct {
	publicKeys  []string
	unencrypted bool
}

// recipients returns an empty list only for --unencrypted. It never generates a key, because a key on a job's temporary disk would be lost,
// and every backup with it.
func (e encryption) recipients(c *cobra.Command) ([]age.Recipient, error) {
	switch {
	case e.unencrypted && len(e.publicKeys) > 0:
		return nil, errors.New("--recipient and --unencrypted exclude each other: leave one out")
	case e.unencrypted:
		return nil, nil
	case len(e.publicKeys) > 0:
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(e.publicKeys, "\n")))
		if err != nil {
			// The parser's error can quote the value, which may be a private key.
			return nil, errors.New("a --recipient is not valid: give the public key that age-keygen prints, which starts with age1")
		}
		return recipients, nil
	}
	passphrase, err := readPassphrase(c, true)
	if errors.Is(err, errNoTerminal) {
		return nil, fmt.Errorf("a backup is encrypted, and %w: set %s, or give an age public key with --recipient", err, passphraseVariable)
	} else if err != nil {
		return nil, err
	}
	if utf8.RuneCountInString(passphrase) < minPassphrase {
		return nil, fmt.Errorf("the passphrase is too short: use at least %d characters", minPassphrase)
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

// identities returns what opens an encrypted backup: the keys in a file if there is one, else a passphrase.
func identities(c *cobra.Command, identityFile string) ([]age.Identity, error) {
	if identityFile != "" {
		file, err := os.Open(identityFile)
		if err != nil {
			return nil, fmt.Errorf("--identity: %w", err)
		}
		defer file.Close()
		keys, err := age.ParseIdentities(file)
		if err != nil {
			return nil, fmt.Errorf("--identity %s: %w; give the file as age-keygen wrote it", identityFile, err)
		}
		return keys, nil
	}
	passphrase, err := readPassphrase(c, false)
	if errors.Is(err, errNoTerminal) {
		return nil, fmt.Errorf("the backup is encrypted, and %w: set %s, or give its private key with --identity", err, passphraseVariable)
	} else if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}

// readPassphrase takes it from the environment, or else asks on the terminal.
func readPassphrase(c *cobra.Command, confirm bool) (string, error) {
	// A Secret that was made from a file often ends with a newline, which nobody could type.
	if passphrase := strings.TrimRight(os.Getenv(passphraseVariable), "\r\n"); passphrase != "" {
		return passphrase, nil
	}
	in, ok := c.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(in.Fd())) {
		return "", errNoTerminal
	}
	passphrase, err := askHidden(c.Context(), in, c.ErrOrStderr(), "Passphrase: ")
	if err != nil || !confirm {
		return passphrase, err
	}
	again, err := askHidden(c.Context(), in, c.ErrOrStderr(), "Passphrase again: ")
	if err == nil && again != passphrase {
		err = errors.New("the passphrases differ: run it again")
	}
	return passphrase, err
}

// askHidden reads a line without echo, and gives the terminal its echo back after an interrupt too.
func askHidden(ctx context.Context, in *os.File, out io.Writer, prompt string) (string, error) {
	state, err := term.GetState(int(in.Fd()))
	if err != nil {
		return "", err
	}
	fmt.Fprint(out, prompt)
	defer fmt.Fprintln(out)
	var line []byte
	read := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(int(in.Fd()))
		read <- err
	}()
	select {
	case err := <-read:
		return string(line), err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(int(in.Fd()), state))
	}
}
