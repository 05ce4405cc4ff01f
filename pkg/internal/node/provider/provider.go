// Package provider defines the interface through which Navarch asks a cloud what has become of a Node's machine.
package provider

import "context"

// State is the state of a machine.
type State int

// The zero value is Unknown, so that a mistake changes nothing.
const (
	Unknown State = iota
	Exists
	Stopped
	Gone
)

func (s State) String() string { return [...]string{"Unknown", "Exists", "Stopped", "Gone"}[s] }

// Verdict is a provider's answer.
type Verdict struct {
	State State
	// Stated is set for Gone when the provider knows the machine and says that it was deleted. Otherwise Gone means
	// only that the machine was not found, which also happens when the credentials are for the wrong account.
	Stated bool
	// MayResume is set for Stopped when the machine keeps its memory, so that its volumes must not be taken away.
	MayResume bool
	// Throttled is set for Unknown when the provider asks for fewer requests.
	Throttled bool
	// Cause explains the verdict to a person. It must hold no secret. It is stored in a status and each change
	// costs a write, so it must not hold details that vary, such as a request ID or a local port.
	Cause string
}

// Machine identifies a Node's machine. It has no name or address, because clouds reuse those.
type Machine struct {
	ProviderID string
	// Annotations are the Node's annotations that begin with cluster.x-k8s.io/.
	Annotations map[string]string
}

// Ask answers for one machine, and returns soon after ctx ends. It is safe for concurrent use.
type Ask func(ctx context.Context, machine Machine) Verdict

// Account says which machines a provider can know. It is the part of a provider that the decisions use.
type Account interface {
	// Scope names the account, as in "huawei/cn-north-4/0a1b". It holds no secret, and is recorded on Nodes.
	Scope() string
	// Region is what the Nodes' region label must be, if they have one. Empty means any.
	Region() string
	// Recognises reports whether a provider ID, which is not empty, has this provider's form.
	Recognises(providerID string) bool
}

// Provider looks up the machines of one account. Creating a Provider sends no request.
type Provider interface {
	Account
	// Round begins a round of questions, whose answers may come from one listing. Nothing carries over between rounds.
	Round() Ask
	// Close closes idle connections.
	Close()
}
