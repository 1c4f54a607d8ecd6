package tools

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	hiddenMark = "[hidden]"
	// minSecret keeps a value such as "1" or "true" from being blanked out of every result.
	minSecret = 6
)

var (
	secretName = regexp.MustCompile(`(?i)auth($|[^o])|authorization|key|token|secret|pass|pwd|credential|cookie|session|signature|dsn|^sig$`)
	tokenText  = regexp.MustCompile(`^[A-Za-z0-9_+=-]{20,}$`)
)

// secrets are the configured values that a tool might echo, say in a complaint
// about a wrong key. Ordinary settings are not among them: hiding "production"
// or a folder's name would garble what the tool returns.
type secrets []string

// add takes a header, variable or parameter, if its name or form suggests a credential.
func (s *secrets) add(name, value string) {
	if secretName.MatchString(name) || tokenText.MatchString(value) && strings.ContainsAny(value, "0123456789") {
		// The last word is the token of "Bearer TOKEN".
		*s = append(*s, value, value[strings.LastIndex(value, " ")+1:])
	}
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		*s = append(*s, password)
		for key, values := range u.Query() {
			s.add(key, values[0])
		}
	}
}

func (s *secrets) addAll(values map[string]string) {
	for name, value := range values {
		s.add(name, value)
	}
}

// with widens the secrets for the text of a failure, where hiding too much costs little.
func (s secrets) with(values map[string]string, more ...string) secrets {
	return slices.AppendSeq(slices.Concat(s, more), maps.Values(values))
}

func (s secrets) hide(text string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(slices.Values(s), longestFirst) {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, hiddenMark)
		}
	}
	return text
}

// addCommand takes "--key VALUE", "--key=VALUE" and URLs with a password.
func (s *secrets) addCommand(command []string) {
	flag := ""
	for _, arg := range command {
		if !strings.HasPrefix(arg, "-") {
			s.add(flag, arg)
			flag = ""
		} else if name, value, joined := strings.Cut(arg, "="); joined {
			s.add(name, value)
			flag = ""
		} else {
			flag = name
		}
	}
}
