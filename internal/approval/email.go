package approval

import (
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// ASCIIDomain returns a domain as DNS spells it: xn--mller-kva.de for müller.de.
// What is not a domain name comes back as it is.
func ASCIIDomain(domain string) string {
	if ascii, err := idna.Lookup.ToASCII(domain); err == nil {
		return ascii
	}
	return domain
}

func unicodeDomain(domain string) string {
	if letters, err := idna.Lookup.ToUnicode(domain); err == nil {
		return letters
	}
	return domain
}

// SplitEmail returns an address up to and with its last @, and its domain, which is empty if there is no @.
func SplitEmail(email string) (mailbox, domain string) {
	at := strings.LastIndexByte(email, '@')
	if at < 0 {
		return email, ""
	}
	return email[:at+1], email[at+1:]
}

// ASCIIEmail returns an address with its domain as DNS spells it.
func ASCIIEmail(email string) string {
	mailbox, domain := SplitEmail(email)
	return mailbox + ASCIIDomain(domain)
}

// UnicodeEmail returns an address with its domain as people spell it.
func UnicodeEmail(email string) string {
	mailbox, domain := SplitEmail(email)
	return mailbox + unicodeDomain(domain)
}

// Spellings returns the ways in which a PersonID may be stored, the given one first.
// An account keeps the one that it was added in, since the log names it so for ever.
func Spellings(person string) []string {
	spellings := []string{person}
	for _, other := range []string{UnicodeEmail(person), ASCIIEmail(person)} {
		if !slices.Contains(spellings, other) {
			spellings = append(spellings, other)
		}
	}
	return spellings
}

// SamePerson reports whether two PersonIDs differ at most in the spelling of a domain.
func SamePerson(a, b string) bool { return a == b || ASCIIEmail(a) == ASCIIEmail(b) }
