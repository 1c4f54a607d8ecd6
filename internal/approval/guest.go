package approval

import (
	"maps"
	"slices"
	"time"
)

// Guest is a requester who acts by a chat session: at one agent, through one application.
type Guest struct {
	Requester string
	Via       string
	Agent     string
	Profile   Profile
	ExpiresAt time.Time
}

// Event returns an event of which the actor is the cause. A guest's says so, since their id may be a colleague's address.
func (a Actor) Event(kind EventType) Event {
	e := Event{Type: kind, Actor: a.ID()}
	if a.Guest != nil {
		e.Detail = "In a chat session through " + a.Guest.Via + "."
	}
	return e
}

// Profile is what an application says of its user. Nil is none given, as opposed to an empty one.
type Profile map[string]string

// Check refuses a profile that is too large.
func (p Profile) Check() error {
	size := 0
	for key, value := range p {
		if size += len(key) + len(value); key == "" {
			return Errorf(BadRequest, "profile has an empty key.").At("profile")
		}
	}
	if size > MaxProfile {
		return Errorf(TooLarge, "profile is longer than the limit of %d KiB.", MaxProfile>>10).At("profile")
	}
	return nil
}

// Pairs returns each key and its value, sorted by key.
func (p Profile) Pairs() (pairs []string) {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, key, p[key])
	}
	return pairs
}
