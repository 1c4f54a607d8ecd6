package authority

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/approval"
)

// account is a user as the log has them. The zero account is that of someone whom it does not know.
type account struct {
	roles     []*Grant
	disabled  bool
	reenabled *Grant // if they had been disabled
}

// roleNames is empty while the account is disabled.
func (a account) roleNames() (names []string) {
	if a.disabled {
		return nil
	}
	for _, role := range a.roles {
		names = append(names, role.Name)
	}
	return names
}

// grantsOf returns what gave the account the named roles.
func (a account) grantsOf(names []string) (grants []*Grant) {
	for _, role := range a.roles {
		if slices.Contains(names, role.Name) {
			grants = append(grants, role)
		}
	}
	if a.reenabled != nil {
		grants = append(grants, a.reenabled)
	}
	return grants
}

type people struct {
	byEmail map[string]history[account]
	holders map[string]map[string]bool // of each role, the enabled ones
}

func (p people) now(email string) account { return p.byEmail[email].latest() }

func (p people) change(e event) (err error) {
	email := e.Subject
	was := p.now(email)
	next := was
	switch e.Type {
	case approval.EventUserDisabled:
		next.disabled = true
	case approval.EventUserEnabled:
		next.disabled, next.reenabled = false, newGrant(e, KindEnabling, email, "")
	case approval.EventUserRemoved:
		next = account{}
	case approval.EventUserAdded:
		next = account{}
		next.roles, err = rolesAfter(e, next)
	default:
		next.roles, err = rolesAfter(e, was)
	}
	for _, role := range was.roleNames() {
		delete(p.holders[role], email)
	}
	for _, role := range next.roleNames() {
		if p.holders[role] == nil {
			p.holders[role] = map[string]bool{}
		}
		p.holders[role][email] = true
	}
	p.byEmail[email] = p.byEmail[email].with(next, e)
	return err
}

// rolesAfter leaves out a role that the event found in the database and kept, though no earlier event gave it.
func rolesAfter(e event, was account) (roles []*Grant, err error) {
	var change approval.RoleChange
	if err := json.Unmarshal(e.Data, &change); err != nil {
		return nil, err
	}
	for _, name := range change.Roles {
		if i := slices.IndexFunc(was.roles, func(held *Grant) bool { return held.Name == name }); i >= 0 {
			roles = append(roles, was.roles[i])
		} else if !slices.Contains(change.Before, name) {
			roles = append(roles, newGrant(e, KindRole, e.Subject, name))
		}
	}
	return roles, nil
}

// lack says why the account did not entitle a review.
func (a account) lack() string {
	switch {
	case a.disabled:
		return "by the log their account was disabled"
	case len(a.roles) == 0:
		return "the log gives them no role"
	}
	return fmt.Sprintf("the roles that the log gives them (%s) do not cover it", strings.Join(a.roleNames(), ", "))
}
