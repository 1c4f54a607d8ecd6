package account

import (
	"net/mail"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"countersign/internal/approval"
)

const maxName = 100 // characters

// emailKey is the stored form of what was typed as an email, fit for a query.
func emailKey(typed string) string {
	return strings.ToLower(approval.Clean(approval.Prefix(tidy(typed), approval.MaxName+1)))
}

// tidy drops what copying and pasting leaves around a value.
func tidy(typed string) string { return strings.TrimSpace(strings.Trim(typed, "\uFEFF")) }

// checkEmail returns an address in one of the two spellings that every other leads to.
func checkEmail(typed string) (string, error) {
	email := emailKey(typed)
	if email != approval.ASCIIEmail(email) && !strings.ContainsFunc(email, unprintable) {
		email = approval.UnicodeEmail(email)
	}
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email || len(email) > approval.MaxName || strings.ContainsFunc(email, unprintable) {
		return "", approval.Errorf(approval.BadRequest, "%q is not an email address such as ada@example.com.", email).At("email")
	}
	return email, nil
}

// unprintable finds the invisible characters with which one address could pass for another.
func unprintable(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }

func oneLine(typed string) string {
	return strings.Join(strings.Fields(approval.Clean(tidy(typed))), " ")
}

func checkName(typed string) (string, error) {
	name := oneLine(typed)
	if utf8.RuneCountInString(name) > maxName {
		return "", approval.Errorf(approval.BadRequest, "A name can have at most %d characters.", maxName).At("name")
	}
	return name, nil
}

// Roles returns the names of the configured roles, sorted.
func (s *Service) Roles() []string { return s.policy.Snapshot().Roles.Names() }

// checkRoles returns the roles as the configuration spells them, sorted.
func (s *Service) checkRoles(typed []string) ([]string, error) {
	var roles []string
	for _, role := range typed {
		role, ok := pick(s.Roles(), role)
		if !ok {
			return nil, approval.Errorf(approval.BadRequest, "There is no role %q. The configuration has: %s.", role, inWords(s.Roles())).At("roles")
		}
		roles = append(roles, role)
	}
	return sortedSet(roles), nil
}

func checkScopes(typed []approval.Scope) ([]approval.Scope, error) {
	if len(typed) == 0 {
		return []approval.Scope{approval.ScopeUse}, nil
	}
	var scopes []approval.Scope
	for _, scope := range typed {
		scope, ok := pick(approval.Scopes(), scope)
		if !ok {
			return nil, approval.Errorf(approval.BadRequest, "There is no scope %q. The scopes are: %s.", scope, inWords(approval.Scopes())).At("scopes")
		}
		scopes = append(scopes, scope)
	}
	return slices.DeleteFunc(approval.Scopes(), func(s approval.Scope) bool { return !slices.Contains(scopes, s) }), nil
}

// pick finds what was typed among the known names: exactly, or else as the only one that differs by case.
func pick[T ~string](known []T, typed T) (T, bool) {
	typed = T(tidy(string(typed)))
	if slices.Contains(known, typed) {
		return typed, true
	}
	alike := slices.DeleteFunc(slices.Clone(known), func(k T) bool { return !strings.EqualFold(string(k), string(typed)) })
	if len(alike) != 1 {
		return typed, false
	}
	return alike[0], true
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func inWords[T ~string](names []T) string {
	if len(names) == 0 {
		return "none"
	}
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = string(name)
	}
	return strings.Join(words, ", ")
}
