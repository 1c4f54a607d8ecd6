package account

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// identity is what the provider says of a person.
type identity struct {
	Issuer, Subject string
	Email           string
	Verified        *bool // nil where the provider does not say
	Name            string
	Groups          []string // nil where the provider does not say
	Overage         bool     // it says that the groups are too many to send
}

// claims are an ID token's or the userinfo endpoint's, by name.
type claims map[string]json.RawMessage

// read leaves value alone if the claim is absent.
func (c claims) read(name string, value any) error {
	if c[name] == nil {
		return nil
	}
	if err := json.Unmarshal(c[name], value); err != nil {
		return fmt.Errorf("the claim %q: %w", name, err)
	}
	return nil
}

// flag is true for true or "true": some providers quote it.
func (c claims) flag(name string) *bool {
	text := string(c[name])
	if text == "" || text == "null" {
		return nil
	}
	return new(text == `true` || text == `"true"`)
}

// list reads a list of strings, or one string.
func (c claims) list(name string) (values []string, err error) {
	var one *string
	if c.read(name, &one) == nil && one != nil {
		return []string{*one}, nil
	}
	err = c.read(name, &values)
	return values, err
}

func (c claims) identity(cfg *config.OIDC) (id identity, err error) {
	var standardEmail string
	var elsewhere claims // those that would have to be fetched from another service
	id.Groups, err = c.list(cfg.GroupsClaim)
	err = errors.Join(err, c.read(cfg.EmailClaim, &id.Email), c.read("email", &standardEmail),
		c.read("name", &id.Name), c.read("_claim_names", &elsewhere))
	id.Overage = elsewhere[cfg.GroupsClaim] != nil || cfg.GroupsClaim == "groups" && isTrue(c.flag("hasgroups"))
	id.Verified = c.flag("email_verified")
	if isTrue(id.Verified) && standardEmail != "" && !sameEmail(standardEmail, id.Email) {
		id.Verified = nil // it vouches for another address than the one that is used
	}
	return id, err
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func sameEmail(a, b string) bool { return approval.SamePerson(emailKey(a), emailKey(b)) }

// complete reports whether the userinfo endpoint could add nothing that matters.
func (id identity) complete(cfg *config.OIDC) bool {
	return id.Email != "" && id.Verified != nil && (id.Groups != nil || len(cfg.Roles) == 0)
}

// filledFrom takes what is missing from the userinfo endpoint's answer.
func (id identity) filledFrom(more identity) identity {
	if id.Email == "" || sameEmail(id.Email, more.Email) && id.Verified == nil {
		id.Email, id.Verified = more.Email, more.Verified
	}
	if id.Groups == nil {
		id.Groups, id.Overage = more.Groups, id.Overage || more.Overage
	}
	id.Name = cmp.Or(id.Name, more.Name)
	return id
}
