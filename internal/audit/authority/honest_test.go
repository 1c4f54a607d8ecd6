package authority_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/authority"
	"countersign/internal/audit/proof"
	"countersign/internal/engine"
)

func relied(r authority.Result) (lines []string) {
	for _, g := range r.Grants {
		what, _, _ := strings.Cut(g.What(), " until ")
		if g.Kind != authority.KindVersion {
			lines = append(lines, fmt.Sprint(what, ": ", g.Calls))
		}
	}
	return lines
}

func TestHonestCallsPassAndTheirGrantsAreListed(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		c := newCompany(t, db)
		c.run(c.pay("EU-1", "5"))
		c.run(c.approve(c.Propose("customer", "wipe", `{}`).ID, "customer"))
		c.Decide("eu", c.pay("EU-2", "5000"), apptest.Reject("No."))

		edited := c.approve(c.pay("EU-3", "15000"), "eu")
		c.Decide("eu2", edited, apptest.Edit(apptest.RefundOn("EU-3", "16000")))
		loan := c.Lend("eu", "deputy", time.Hour)
		c.approve(edited, "deputy")
		_, err := c.Engine.EndLoan(t.Context(), c.Actor("eu"), loan.ID)
		require.NoError(t, err)

		c.run(c.Decide("us", c.pay("US-1", "3000"), apptest.ApproveStanding("4000", 2)).ID)
		c.run(c.pay("US-1", "4000"))

		escalated := c.pay("EU-4", "5000")
		c.Advance(5 * time.Hour)
		c.run(edited)
		c.SetRoles("us", "deputy") // has the waiting calls looked at, and changes nothing that went before
		apptest.Eventually(t, "the call is escalated", func() bool { return !c.Call(escalated).EscalatedAt.IsZero() })
		c.run(c.approve(escalated, "director"))
		c.Advance(time.Hour)
		c.run(c.approve(c.pay("US-2", "5000"), "director")) // escalated at once, since the team has no manager left

		result := c.check()
		assert.Empty(t, result.Failures)
		assert.Equal(t, "Every held call that ran had its approvals.", result.Answer())
		assert.Equal(t, []int64{6, 1, 0}, []int64{result.Approved, result.Allowed, result.Unmatched})
		assert.ElementsMatch(t, []string{
			"director@example.com was given the role director by the command line: 2",
			"eu@example.com was given the role eu-manager by the command line: 1",
			"eu2@example.com was given the role eu-manager by the command line: 1",
			"us@example.com was given the role us-manager by the command line: 2",
			"deputy@example.com was given the role deputy by the command line: 1",
			"eu@example.com lent eu-manager to deputy@example.com: 1",
			"us@example.com gave a standing approval of pay: 1",
		}, relied(result))
	})
}

func TestHonestCallsPassWhenTheRulesChangeUnderThem(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	first, confirmed := c.approve(c.pay("EU-1", "15000"), "eu"), c.Propose("customer", "wipe", `{"size":3}`).ID
	const stricter = `
rules:
  - {name: fails, tools: [pay], when: facts.missing > 1, then: review, reviewers: [eu-manager]}
  - {name: own, tools: [wipe], then: review}`
	c.Reload(stricter)
	c.approve(confirmed, "customer", "director")
	c.Reload(`
tools: {wipe: {parameters: {properties: {size: {type: number}}}, amount: {argument: size}}}
roles: {director: {approve: [{tools: [wipe], up_to: 5}]}}`)
	c.Advance(5 * time.Minute)
	c.run(c.approve(first, "eu2"))
	c.run(confirmed)

	result := c.check()
	assert.Empty(t, result.Failures)
	assert.EqualValues(t, 2, result.Approved)
}

func TestHonestCallsPassAfterARestore(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	waiting, approved := c.pay("EU-1", "5000"), c.approve(c.pay("EU-2", "5000"), "eu")
	c.Advance(30 * 24 * time.Hour)
	_, err := c.Restored(t.Context())
	require.NoError(t, err)
	require.Equal(t, approval.Unknown, c.Call(approved).Outcome)
	c.run(c.approve(waiting, "eu"))

	result := c.check()
	assert.Empty(t, result.Failures)
	assert.EqualValues(t, 2, result.Approved)
}

func TestAnAppendedGrantIsListed(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	c.forgeRoles("deputy", `["eu-manager"]`)
	c.append(approval.Event{Type: approval.EventRolesChanged, Actor: "admin@example.com\nAll is well.", Subject: apptest.Email("deputy"), Data: []byte(`{"roles":["eu-manager"]}`)}, -time.Hour)
	c.run(c.approve(c.pay("EU-1", "5000"), "deputy"))

	result := c.check()
	require.True(t, result.Passed(), "the log itself says that they were entitled")
	assert.Regexp(t, `deputy@example.com was given the role eu-manager by admin@example.com\\nAll is well. \(event \d+, sealed only at .*; 1 call\)`, result.Grants[1].String())

	c.append(approval.Event{Type: approval.EventLoanGiven, Data: []byte(`"junk"`)}, 0)
	result = c.check()
	assert.False(t, result.Passed())
	assert.Contains(t, result.Counts()[1], `1 event could not be read. The first is event id`)
}

func TestErasedCallsAndThoseOutsideAPackAreCounted(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	c.run(c.approve(c.Propose("customer2", "pay", apptest.RefundOn("EU-1", "5000")).ID, "eu"))
	c.run(c.Propose("customer2", "pay", apptest.RefundOn("EU-1", "5")).ID)
	c.Lend("eu", "deputy", time.Hour)
	c.run(c.Decide("us", c.pay("US-1", "3000"), apptest.ApproveStanding("4000", 2)).ID)
	_, err := c.Audit.Erase(t.Context(), apptest.Email("customer2"))
	require.NoError(t, err)
	later := c.DB.Now()
	c.run(c.pay("US-1", "4000"))
	c.run(c.approve(c.pay("EU-2", "5000"), "deputy"))

	counts := func(r authority.Result) string {
		assert.True(t, r.Passed())
		return fmt.Sprintf("%d approved, %d erased, %d outside, %d unmatched", r.Approved, r.Erased, r.Outside, r.Unmatched)
	}
	assert.Equal(t, "3 approved, 1 erased, 0 outside, 0 unmatched", counts(c.check()))
	assert.Equal(t, "2 approved, 0 erased, 2 outside, 1 unmatched", counts(c.checkPack(audit.Filter{From: later})), "the grants are older than the period")
	assert.Equal(t, "1 approved, 0 erased, 3 outside, 0 unmatched", counts(c.checkPack(audit.Filter{Team: "eu"})))
	assert.Equal(t, "0 approved, 1 erased, 3 outside, 0 unmatched", counts(c.checkPack(audit.Filter{Reviewer: apptest.Email("eu")})))
}

func TestAPackCarriesTheReport(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	c.run(c.approve(c.pay("EU-1", "5000"), "eu"))
	c.forgeRoles("deputy", `["eu-manager"]`)
	forged := c.run(c.approve(c.pay("EU-2", "5000"), "deputy"))

	pack := c.pack(audit.Filter{})
	archive, err := zip.NewReader(pack, pack.Size())
	require.NoError(t, err)
	report, err := fs.ReadFile(archive, proof.ReportFile)
	require.NoError(t, err)
	for _, want := range []string{"1 call ran without the approvals that it needed.", forged, "deputy@example.com approved it", "eu@example.com was given the role eu-manager"} {
		assert.Contains(t, string(report), want)
	}
	assert.NotContains(t, string(report), "customer")
}

// Roles, loans, standing approvals and the configuration change all the time, while calls are decided and run.
func TestAStormOfChangingAuthorityPasses(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		c := newCompany(t, db)
		ctx, people := t.Context(), []string{"eu", "eu2", "us", "deputy", "director"}
		var workers errgroup.Group
		for seed := range uint64(6) {
			workers.Go(func() error {
				dice := rand.New(rand.NewPCG(seed, 1))
				anyone := func() string { return people[dice.IntN(len(people))] }
				for round := range 10 {
					order, amount := []string{"EU-1", "EU-2", "US-1"}[dice.IntN(3)], []int{3000, 3000, 15000}[dice.IntN(3)]+10*round+int(seed)
					id := c.pay(order, fmt.Sprint(amount))
					for range 8 {
						if err := c.meddle(dice, anyone, id, order); approval.CodeOf(err) == "" && err != nil {
							return err
						}
					}
					if _, err := c.Engine.Claim(ctx, c.Actor("customer"), id, c.Call(id).Revision, ""); approval.CodeOf(err) == "" && err != nil {
						return err
					}
				}
				return nil
			})
		}
		for _, limit := range []int{4000, 20000, 3050, 20000} {
			c.Reload(fmt.Sprintf(`roles: {us-manager: {approve: [{tools: [pay], teams: [us, eu], up_to: %d}]}}`, limit))
		}
		require.NoError(t, workers.Wait())
		result := c.check()
		assert.Empty(t, result.Failures)
		assert.Greater(t, result.Approved, int64(10))
	})
}

// meddle does one thing at random, which the engine may refuse.
func (c company) meddle(dice *rand.Rand, anyone func() string, id, order string) (err error) {
	ctx, name := c.T.Context(), anyone()
	review := apptest.Approve()
	switch dice.IntN(12) {
	case 0, 1:
		roles := [][]string{{"eu-manager"}, {"eu-manager", "us-manager"}, {"us-manager", "director"}, {"deputy"}}[dice.IntN(4)]
		return c.Accounts.SetRoles(ctx, account.CommandLine(), apptest.Email(name), roles)
	case 2:
		return c.Accounts.SetDisabled(ctx, account.CommandLine(), apptest.Email(name), dice.IntN(4) == 0)
	case 3:
		_, err = c.Engine.Lend(ctx, c.Actor(name), engine.NewLoan{To: apptest.Email(anyone()), Until: c.DB.Now().Add(time.Hour)})
		return err
	case 4:
		review = apptest.Edit(apptest.RefundOn(order, fmt.Sprint(dice.IntN(16000))))
	case 5:
		review = apptest.ApproveStanding("3090", 2)
	}
	review.Revision = c.Call(id).Revision
	_, err = c.Engine.Decide(ctx, c.Actor(name), id, review)
	return err
}
