package main

import (
	"errors"
	"fmt"
	"io"

	"countersign/internal/audit/authority"
)

// describeAuthority prints the result, and returns an error unless it passed.
func describeAuthority(w io.Writer, r authority.Result) error {
	if len(r.Grants) > 0 {
		fmt.Fprintln(w, "\nThe check of authority relied on these events. Whoever can write to the database can append one, so confirm that each was meant:")
	}
	for _, grant := range r.Grants {
		fmt.Fprintln(w, " ", grant)
	}
	fmt.Fprintln(w, "\nAuthority:", r.Answer())
	for _, line := range r.Counts() {
		fmt.Fprintln(w, " ", line)
	}
	for _, failure := range r.Failures {
		fmt.Fprintln(w, "Not authorized:", failure)
	}
	if !r.Passed() {
		return errors.New("authority not verified: " + r.Answer())
	}
	return nil
}
