package api

import (
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
)

const maxWait = 60 * time.Second

// request is one from a known caller, with a query that makes sense.
type request struct {
	*http.Request
	w       http.ResponseWriter
	log     *slog.Logger
	arrived time.Time
	token   string
	actor   approval.Actor
	query   url.Values
	wait    time.Duration

	application account.Bearer // only where a chat session is started
}

func (r *request) id() string { return strings.TrimSpace(r.PathValue("id")) }

func (r *request) idempotencyKey() string { return r.Header.Get("Idempotency-Key") }

// readQuery refuses a parameter that would be ignored: a misspelt filter would
// otherwise return everything.
func readQuery(raw string, known []string) (url.Values, error) {
	given, err := url.ParseQuery(raw)
	if err != nil {
		return nil, approval.Errorf(approval.BadRequest, "The query could not be read: %v.", err)
	}
	query := url.Values{}
	for key, values := range given {
		name := word(key)
		switch {
		case name != "wait" && !slices.Contains(known, name):
			return nil, approval.Errorf(approval.BadRequest, "%.60q is not a parameter here. Use: %s.", key, strings.Join(slices.Concat(known, []string{"wait"}), ", "))
		case len(values) > 1 || query.Has(name):
			return nil, approval.Errorf(approval.BadRequest, "Give %s only once.", name).At(name)
		}
		query.Set(name, strings.TrimSpace(values[0]))
	}
	return query, nil
}

func readWait(query url.Values) (time.Duration, error) {
	text := word(query.Get("wait"))
	switch {
	case !query.Has("wait"):
		return 0, nil
	case text == "":
		return maxWait, nil
	}
	seconds, err := strconv.ParseFloat(strings.TrimSuffix(text, "s"), 64)
	if inRange := seconds >= 0 && seconds <= maxWait.Seconds(); err != nil || !inRange {
		return 0, approval.Errorf(approval.BadRequest, "wait must be a number of seconds from 0 to %.0f.", maxWait.Seconds()).At("wait")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// word returns one of the API's own words, however it was typed.
func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// oneOf reads a parameter that, if given, is one of the choices.
func oneOf[T ~string](query url.Values, name string, choices []T) (T, error) {
	given := T(word(query.Get(name)))
	if given != "" && !slices.Contains(choices, given) {
		return "", approval.Errorf(approval.BadRequest, "%s must be one of %v.", name, choices).At(name)
	}
	return given, nil
}

// readLimit returns 0 if there is none.
func readLimit(query url.Values) (int, error) {
	if query.Get("limit") == "" {
		return 0, nil
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || limit < 1 {
		return 0, approval.Errorf(approval.BadRequest, "limit must be a whole number, at least 1.").At("limit")
	}
	return limit, nil
}
