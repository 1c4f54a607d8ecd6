package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"countersign/internal/approval"
	"countersign/internal/audit"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
)

type verifyCommand struct {
	Pack  string  `arg:"" optional:"" help:"A pack, which needs no database or configuration."`
	Key   *string `help:"The public key, from \"audit key\"."`
	Since *string `help:"A file with an earlier checkpoint, from \"audit checkpoint\"." placeholder:"FILE"`

	Authority bool `help:"Also check that each call that ran had its approvals, from people whom the log shows as entitled."`
}

func (c *verifyCommand) Run(ctx context.Context, in *invocation) error {
	trust, err := c.trust()
	if err != nil {
		return err
	}
	verify := c.database
	if c.Pack != "" {
		verify = c.pack
	}
	progress, done := in.progress("Checked")
	report, err := verify(ctx, in, &trust, audit.VerifyOptions{Authority: c.Authority, Progress: progress})
	done()
	if err != nil {
		return fmt.Errorf("not verified: %w", cmp.Or(context.Cause(ctx), err))
	}
	c.describe(in.stdout, report.Report, trust)
	if report.Authority != nil {
		return describeAuthority(in.stdout, *report.Authority)
	}
	return nil
}

// trust refuses a flag that is given but empty: a script's unset variable must not weaken the check.
func (c *verifyCommand) trust() (trust proof.Trust, err error) {
	if c.Key != nil {
		trust.Key = *c.Key
		if _, err := proof.ParseKey(trust.Key); err != nil {
			return trust, usageError{fmt.Errorf("--key: %w", err)}
		}
	}
	if c.Since != nil {
		text, err := os.ReadFile(*c.Since)
		if err != nil {
			return trust, fmt.Errorf("--since: %w", err)
		}
		if trust.Since = proof.Trim(string(text)); trust.Since == "" {
			return trust, fmt.Errorf("--since: %s is empty", *c.Since)
		}
	}
	return trust, nil
}

func (c *verifyCommand) pack(ctx context.Context, _ *invocation, trust *proof.Trust, opts audit.VerifyOptions) (audit.Report, error) {
	file, err := os.Open(c.Pack)
	if err != nil {
		return audit.Report{}, err
	}
	defer io.Closer(file).Close()
	info, err := file.Stat()
	if err != nil {
		return audit.Report{}, err
	}
	return audit.VerifyPack(ctx, file, info.Size(), *trust, opts)
}

// database trusts this server's key unless another is given.
func (c *verifyCommand) database(ctx context.Context, in *invocation, trust *proof.Trust, opts audit.VerifyOptions) (report audit.Report, err error) {
	// Opening would create an empty database, which verifies.
	if err := in.requireDatabase(); err != nil {
		return report, fmt.Errorf("%w, or a pack", err)
	}
	if trust.Key == "" {
		if trust.Key, err = audit.LocalPublicKey(in.Data, os.Getenv(audit.KeyVariable)); err != nil {
			return report, err
		}
	}
	err = in.withLog(ctx, func(log *audit.Log) (err error) {
		report, err = log.Verify(ctx, *trust, opts)
		return err
	})
	return report, err
}

func (c *verifyCommand) describe(w io.Writer, r proof.Report, trust proof.Trust) {
	if r.Key == "" {
		fmt.Fprintf(w, "Not proved: anything. No server has sealed this log yet; it has %s.\n", approval.Count(int(r.Unsealed), "unsealed event"))
		return
	}
	signed := r.Checkpoint.Time.Format(time.RFC3339)
	fmt.Fprintf(w, "Verified %s against the checkpoint of %s.\nKey: %s\n", approval.Count(int(r.Checkpoint.Size), "sealed event"), signed, r.Key)
	for _, rotation := range r.Rotations {
		fmt.Fprintf(w, "The key was rotated at %s, after %s: %s signed in %s.\n",
			rotation.At.Format(time.RFC3339), approval.Count(int(rotation.Seq), "event"), rotation.OldKey, rotation.NewKey)
	}
	if m := r.Manifest; m != nil {
		fmt.Fprintf(w, "Exported by %q at %s.\n", m.ExportedBy, m.ExportedAt.Format(time.RFC3339))
		claim := "The decision files hold exactly the log's %s that its filters choose (%q).\n"
		if r.Withheld > 0 {
			claim = "The decision files hold %s that its filters choose (%q), each as the log has it.\n"
		}
		fmt.Fprintf(w, claim, approval.Count(int(m.Rows), "call"), audit.Describe(m.Filters))
	}
	if r.Since != nil {
		fmt.Fprintf(w, "The log extends the earlier checkpoint of %s, with %s.\n", r.Since.Time.Format(time.RFC3339), approval.Count(int(r.Since.Size), "event"))
	}
	if r.Erased > 0 {
		fmt.Fprintf(w, "The content of %s was removed by a logged erasure.\n", approval.Count(int(r.Erased), "event"))
	}
	for _, limit := range c.limits(r, trust) {
		fmt.Fprintln(w, "Not proved:", limit)
	}
}

func (c *verifyCommand) limits(r proof.Report, trust proof.Trust) (limits []string) {
	switch {
	case trust.Key == "":
		limits = append(limits, "whose key this is. It is unchecked, since it came with the log; give your own copy with --key.")
	case c.Key == nil:
		limits = append(limits, "that this is the key that you were given. It is the one on this machine; give your own copy with --key.")
	}
	if n := len(r.Rotations); n > 0 && c.Key != nil && proof.Trim(trust.Key) != r.Key && (r.Since == nil || r.Since.Size <= r.Rotations[n-1].Seq) {
		limits = append(limits, "who rotated the key: anyone with a retired key's secret could have. Confirm the current key with the operator, and give that with --key.")
	}
	if r.Since == nil {
		limits = append(limits, "that the log was not cut short or rebuilt. Give an earlier checkpoint with --since.")
	}
	if r.Withheld > 0 {
		limits = append(limits, "that these are all of the team's calls. The pack does not show the team of "+
			approval.Count(int(r.Withheld), "other call")+", erased or said to be outside it. A pack without --team proves that none is left out.")
	}
	if r.Unsealed > 0 {
		limits = append(limits, approval.Count(int(r.Unsealed), "unsealed event")+" after the checkpoint.")
	}
	if r.Late > 0 {
		limits = append(limits, "the time of "+approval.Count(int(r.Late), "event")+" of calls, sealed more than a minute after it.")
	}
	if m := r.Manifest; m != nil && m.Filters.To.After(r.Checkpoint.Time) {
		limits = append(limits, "the part of the period that lies after the checkpoint.")
	}
	return limits
}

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
