package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/approval"
)

var (
	domainName = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)
	scopeName  = regexp.MustCompile(`^[!#-\[\]-~]+$`) // RFC 6749, section 3.3
)

func readOIDC(v value) OIDC {
	o := v.object()
	defer o.close()
	return OIDC{
		Issuer:       o.get("issuer").required("the identity provider's URL").url(),
		ClientID:     o.get("client_id").required("this application's id at the identity provider").word(),
		ClientSecret: o.get("client_secret").text(),
		Roles:        table(o.get("roles"), value.words),
		GroupsClaim:  cmp.Or(o.get("groups_claim").word(), "groups"),
		EmailClaim:   cmp.Or(o.get("email_claim").word(), "email"),
		TrustEmail:   o.get("trust_email").flag(),
		Domains:      list(o.get("domains").filled("to admit any domain"), value.domain),
		Scopes:       slices.Concat(list(o.get("scopes"), value.scopes)...),
	}
}

func (v value) domain() string {
	text := v.word()
	domain := approval.ASCIIDomain(strings.ToLower(strings.TrimPrefix(text, "@")))
	if !domainName.MatchString(domain) {
		v.fail("%q is not a domain such as example.com; name each one in full, and write a list as [a, b]", text)
	}
	return domain
}

// scopes also reads several in one text, which is how providers write them.
func (v value) scopes() []string {
	scopes := strings.Fields(strings.ReplaceAll(v.word(), ",", " "))
	for _, scope := range scopes {
		if !scopeName.MatchString(scope) {
			v.fail("%q is not a scope: use ASCII, without quotes or backslashes", scope)
		}
	}
	return scopes
}

// Admits reports whether an email's domain may sign on.
func (o *OIDC) Admits(email string) bool {
	_, domain := approval.SplitEmail(email)
	return len(o.Domains) == 0 || slices.Contains(o.Domains, approval.ASCIIDomain(domain))
}
