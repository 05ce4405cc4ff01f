package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/navarch-io/navarch/pkg/internal/hub/names"
)

// maxExamples limits the objects that a Cause names.
const maxExamples = 3

// Problem is one thing that is unhealthy.
type Problem struct {
	Object  string `json:"object"`
	Member  string `json:"member,omitempty"`
	Message string `json:"message"`

	// OfMember is true if the member itself has the problem.
	OfMember bool `json:"-"`
	// Template is the object that has the problem. It is nil for anything else, such as a member, a policy or a Work.
	Template *names.Ref `json:"-"`
	// cause is the same for problems that belong together. If it is empty, the message decides.
	cause string
	next  string
}

// Cause sums up the problems that have one cause.
type Cause struct {
	// Subject names the object or member that has the problem, or counts them.
	Subject string   `json:"subject"`
	Members []string `json:"members,omitempty"`
	Message string   `json:"message"`
	// Objects counts the objects that are affected, and Examples has the first few.
	Objects  int       `json:"objects"`
	Examples []Problem `json:"-"`
	Next     string    `json:"next"`
}

var word = regexp.MustCompile(`[\w.-]+`)

// key is the problem's cause, or else its message without the numbers and without the names of its own object and member.
func (p Problem) key() string {
	if p.cause != "" {
		return p.cause
	}
	message := p.Message
	if p.Template != nil {
		message = strings.NewReplacer(p.Object, "", strconv.Quote(p.Template.Name), "").Replace(message)
	}
	return word.ReplaceAllStringFunc(message, func(text string) string {
		if text == p.Member || strings.Trim(text, "0123456789.") == "" {
			return ""
		}
		return text
	})
}

// causesOf groups problems. Those of members come first, because they often explain the others, and then those that affect the most objects.
func causesOf(problems []Problem) []Cause {
	var groups [][]Problem
	index := map[string]int{}
	for _, ofMember := range []bool{true, false} {
		for _, p := range problems {
			if p.OfMember != ofMember {
				continue
			}
			key := p.key()
			if _, seen := index[key]; !seen {
				index[key], groups = len(groups), append(groups, nil)
			}
			groups[index[key]] = append(groups[index[key]], p)
		}
	}
	causes, ofMembers := []Cause{}, 0
	for _, group := range groups {
		causes = append(causes, sumUp(group))
		if group[0].OfMember {
			ofMembers++
		}
	}
	slices.SortStableFunc(causes[ofMembers:], func(a, b Cause) int { return cmp.Compare(b.Objects, a.Objects) })
	return causes
}

// sumUp takes the message and the next step from the first problem.
func sumUp(group []Problem) Cause {
	first := group[0]
	cause := Cause{Subject: first.Object, Message: first.Message, Next: first.next}
	members, objects := sets.New[string](), sets.New[string]()
	for _, p := range group {
		members.Insert(p.Member)
		if !p.OfMember && !objects.Has(p.Object) {
			objects.Insert(p.Object)
			if len(cause.Examples) < maxExamples {
				cause.Examples = append(cause.Examples, p)
			}
		}
		if p.OfMember == first.OfMember && p.Message != first.Message {
			cause.Message = first.Message + " (one example)"
		}
		if p.OfMember == first.OfMember && p.next != first.next {
			cause.Next = first.next + "; likewise for the others"
		}
	}
	cause.Members, cause.Objects = sets.List(members.Delete("")), objects.Len()
	switch {
	case first.OfMember && len(cause.Members) > 1:
		cause.Subject = fmt.Sprintf("%d members", len(cause.Members))
	case !first.OfMember && cause.Objects > 1:
		cause.Subject = fmt.Sprintf("%d objects", cause.Objects)
	}
	return cause
}
