package config

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"countersign/internal/approval"
)

// frameHost is what a content security policy can name.
var frameHost = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)

func readEmbed(v value) Embed {
	if !v.filled("to let no site show the chat").set() {
		return Embed{}
	}
	o := v.object()
	defer o.close()
	origins := o.get("origins").required("the sites that may show the chat, such as [https://shop.example.com]")
	return Embed{Origins: list(origins, value.browserOrigin)}
}

// browserOrigin spells an origin as a browser sends it.
func (v value) browserOrigin() string {
	u, ok := webURL(v.origin())
	if !ok {
		return ""
	}
	host := approval.ASCIIDomain(u.Hostname())
	if !frameHost.MatchString(host) {
		v.fail("must name one host, in letters, digits, hyphens and dots; list each site by itself, without *")
	}
	usual := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	port := strings.TrimLeft(cmp.Or(u.Port(), usual), "0")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		v.fail("must have a port from 1 to 65535, or none")
	}
	if port != usual {
		host += ":" + port
	}
	return u.Scheme + "://" + host
}

func (r *reader) checkEmbed(at string, a Agent) {
	if len(a.Embed.Origins) > 0 && len(a.Models) == 0 {
		r.fail(at+".embed", "does nothing for an agent without models, which has no chat; remove it")
	}
}
