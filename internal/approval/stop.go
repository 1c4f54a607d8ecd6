package approval

import "time"

// StopKind says what a stop applies to.
type StopKind string

// The kinds of stop.
const (
	StopTool  StopKind = "tool"
	StopAgent StopKind = "agent"
)

// Stop keeps the calls of a tool or an agent from being approved or started.
type Stop struct {
	Kind   StopKind  `json:"kind"`
	Name   string    `json:"name"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Stopped refuses a call that one of the stops covers.
func Stopped(stops []Stop, c Call) error {
	for _, s := range stops {
		if s.Kind == StopTool && s.Name == c.Tool || s.Kind == StopAgent && s.Name == c.Agent {
			return Errorf(IsBlocked, "The %s %s has been stopped: %s", s.Kind, s.Name, s.Reason)
		}
	}
	return nil
}
