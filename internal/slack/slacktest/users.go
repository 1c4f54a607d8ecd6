package slacktest

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// User is a Slack account. With only an Email, it is a full, active member of the bot's workspace.
type User struct {
	ID                 string // set by AddUser; begins with U
	Email              string
	TeamID             string   // the bot's, if empty
	GridTeams          []string // the workspaces that they belong to in an Enterprise Grid
	Deleted            bool
	Guest              bool // is_restricted
	SingleChannelGuest bool // is_ultra_restricted, and so is_restricted
	Bot                bool
	Stranger           bool
}

// AddUser adds the user and returns it with its ID.
func (s *Server) AddUser(u User) User {
	s.mu.Lock()
	defer s.mu.Unlock()
	u.ID, u.TeamID = s.newID("U"), cmp.Or(u.TeamID, TeamID)
	s.users = append(s.users, u)
	return u
}

// ChangeUser edits a user that was added. The function must not call the server.
func (s *Server) ChangeUser(id string, change func(*User)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.user(id))
}

func (s *Server) user(id string) *User {
	return find(s.users, func(u User) bool { return u.ID == id })
}

func (s *Server) userInfo(args url.Values) answer {
	u := s.user(args.Get("user"))
	if u == nil {
		return answer{Error: "user_not_found"}
	}
	return answer{User: s.describe(*u)}
}

func (s *Server) lookupByEmail(args url.Values) answer {
	u := find(s.users, func(u User) bool {
		return u.Email != "" && strings.EqualFold(u.Email, args.Get("email")) && u.TeamID == TeamID && !u.Deleted
	})
	if u == nil {
		return answer{Error: "users_not_found"}
	}
	return answer{User: s.describe(*u)}
}

type wireUser struct {
	ID              string `json:"id"`
	TeamID          string `json:"team_id"`
	Deleted         bool   `json:"deleted"`
	Restricted      bool   `json:"is_restricted"`
	UltraRestricted bool   `json:"is_ultra_restricted"`
	Bot             bool   `json:"is_bot"`
	Stranger        bool   `json:"is_stranger,omitempty"`
	EmailConfirmed  bool   `json:"is_email_confirmed"`
	Profile         struct {
		Email string `json:"email,omitempty"`
	} `json:"profile"`
	Enterprise struct {
		Teams []string `json:"teams"`
	} `json:"enterprise_user,omitzero"`
}

func (s *Server) describe(u User) wireUser {
	w := wireUser{
		ID: u.ID, TeamID: u.TeamID, Deleted: u.Deleted, Bot: u.Bot, Stranger: u.Stranger,
		Restricted: u.Guest || u.SingleChannelGuest, UltraRestricted: u.SingleChannelGuest, EmailConfirmed: true,
	}
	w.Enterprise.Teams = u.GridTeams
	if slices.Contains(s.scopes, "users:read.email") {
		w.Profile.Email = u.Email
	}
	return w
}

// find points at the first match in the slice, or is nil.
func find[T any](all []T, match func(T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}
