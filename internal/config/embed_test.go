package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func embedding(embed string) string {
	return "providers: {p: {kind: openai}}\nagents: {a: {models: p/m, embed: " + embed + "}}"
}

func TestOriginsAreSpelledAsABrowserSendsThem(t *testing.T) {
	for typed, want := range map[string]string{
		"https://shop.example.com":      "https://shop.example.com",
		" HTTPS://Shop.Example.com/ ":   "https://shop.example.com",
		"https://shop.example.com:443":  "https://shop.example.com",
		"http://shop.example.com:80":    "http://shop.example.com",
		"http://shop.example.com:443":   "http://shop.example.com:443",
		"https://shop.example.com:0080": "https://shop.example.com:80",
		"http://127.0.0.1:3000":         "http://127.0.0.1:3000",
		"https://Bücher.example":        "https://xn--bcher-kva.example",
	} {
		assert.Equal(t, []string{want}, parse(t, embedding(`{origins: ["`+typed+`"]}`)).Agents["a"].Embed.Origins, typed)
	}
	assert.Len(t, parse(t, embedding(`{origins: "https://shop.example.com"}`)).Agents["a"].Embed.Origins, 1)
}

func TestEachMistakeInEmbedGetsOneMessage(t *testing.T) {
	origin := func(typed string) string { return embedding(`{origins: ["` + typed + `"]}`) }
	for text, want := range map[string]string{
		origin("*"):                                              "starts with http",
		origin("null"):                                           "starts with http",
		origin("shop.example.com"):                               "starts with http",
		origin("https://*.example.com"):                          "without *",
		origin("https://a.example;b"):                            "one host",
		origin("http://[::1]:3000"):                              "one host",
		origin("https://a.example/chat"):                         "only a scheme and a host",
		origin("https://user@a.example"):                         "only a scheme and a host",
		origin("https://a.example:0"):                            "port",
		origin("https://a.example:70000"):                        "port",
		embedding(`{}`):                                          "is empty",
		embedding(`{origins: []}`):                               "origins",
		`agents: {a: {embed: {origins: ["https://a.example"]}}}`: "without models",
	} {
		t.Run(text, func(t *testing.T) {
			_, problems := problemsOf(t, text)
			require.Len(t, problems, 1)
			assert.Contains(t, problems.Error(), want)
		})
	}
}
