package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withCheckpoints(keys string) string {
	return `notify: {email: {smtp: "smtp://localhost", from: a@example.com}, checkpoints: {` + keys + `}}`
}

func TestCheckpointRecipientsAreReadAsPeopleTypeThem(t *testing.T) {
	got := parse(t, withCheckpoints(`to: [" Zoe@Example.com", "Zoe <zoe@example.com>", a@bücher.example, a@xn--bcher-kva.example]`)).Notify.Checkpoints
	assert.Equal(t, []string{"a@xn--bcher-kva.example", "zoe@example.com"}, got.To)
	assert.Equal(t, 24*time.Hour, got.Period())
}

func TestCheckpointSettingsThatCannotWorkAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`notify: {checkpoints: {to: a@example.com}}`:          "needs notify.email",
		withCheckpoints(`to: []`):                             "is empty",
		withCheckpoints(`to: [auditor]`):                      "must be one address",
		withCheckpoints(`to: "a@example.com, b@example.com"`): "write several as",
		withCheckpoints(`every: 0`):                           "longer than zero",
		withCheckpoints(`every: 10ms`):                        "1s or longer",
		withCheckpoints(`every: daily`):                       "must be a duration",
	} {
		_, problems := problemsOf(t, text)
		require.Len(t, problems, 1, text)
		assert.ErrorContains(t, problems, want)
	}
	assert.ErrorContains(t, parse(t, withCheckpoints(`every: 1h`)).NotifyWarnings(), "sends nothing")
}
