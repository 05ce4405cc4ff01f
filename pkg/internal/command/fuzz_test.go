package command_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/command"
)

func FuzzKindAndName(f *testing.F) {
	for _, line := range []string{"deploy/web", "deploy web", "a/b/c", "/", ""} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if kind, name, err := command.KindAndName(strings.Split(line, " ")); err == nil {
			g := NewWithT(t)
			g.Expect(line).To(BeElementOf(kind+"/"+name, kind+" "+name))
			g.Expect([]string{kind, name}).NotTo(ContainElement(Or(BeEmpty(), ContainSubstring("/"))))
		}
	})
}
