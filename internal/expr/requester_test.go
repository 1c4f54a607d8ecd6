package expr

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

func TestWhatAnExpressionSeesOfAProfile(t *testing.T) {
	env, err := NewEnv("", "requester")
	require.NoError(t, err)
	value := func(text string, p approval.Profile) string {
		e, err := env.Compile(text, text)
		require.NoError(t, err, text)
		got, err := e.JSON(VarsOf(approval.Call{Requester: "u", Profile: p}))
		if err != nil {
			return err.Error()
		}
		return string(got)
	}
	const whole = `{"id":"u","roles":[]}`
	for text, want := range map[string][2]string{ // with a profile, and with none
		`requester.profile`:                       {`{"age":"42","tier":"gold"}`, `{}`},
		`requester.profile.tier`:                  {`"gold"`, "no such key: tier"},
		`requester["profile"]["tier"]`:            {`"gold"`, "no such key: tier"},
		`requester.profile.?tier`:                 {`"gold"`, ""},
		`requester.?profile.tier.orValue("none")`: {`"gold"`, `"none"`},
		`has(requester.profile.tier)`:             {"true", "false"},
		`has(requester.profile)`:                  {"true", "true"},
		`"tier" in requester.profile`:             {"true", "false"},
		`size(requester.profile)`:                 {"2", "0"},
		`int(requester.profile.age) > 18`:         {"true", "no such key: age"},
		`double(requester.profile.age) > 42.5`:    {"false", "no such key: age"},
		`requester`:                               {whole, whole}, // stored totals and waiting requests were made from this
		`[requester]`:                             {"[" + whole + "]", "[" + whole + "]"},
	} {
		assert.Equal(t, want, [2]string{value(text, approval.Profile{"tier": "gold", "age": "42"}), value(text, nil)}, text)
	}
	for _, text := range []string{`requester.profile.banned == true`, `18 < requester.profile["age"]`, `requester.profile.tier != null`} {
		_, err := env.Compile(text, text)
		assert.ErrorContains(t, err, "is text", text)
	}
}
