package authority_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
	"countersign/internal/engine"
)

// forgery gets a call past the engine by changing working tables only. It returns the call, ready to run.
type forgery struct {
	name, caught string
	commit       func(c company) string
}

func catchEach(t *testing.T, forgeries []forgery) {
	for _, f := range forgeries {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			c := newCompany(t, dbtest.SQLite(t))
			id := c.run(f.commit(c))
			result := c.check()
			assert.False(t, result.Passed())
			require.Len(t, result.Failures, 1)
			assert.Equal(t, id, result.Failures[0].CallID)
			assert.Contains(t, result.Failures[0].String(), f.caught)
		})
	}
}

func TestForgedAccountsAreCaught(t *testing.T) {
	t.Parallel()
	catchEach(t, []forgery{
		{"a role", "deputy@example.com approved it, but the roles that the log gives them (deputy) do not cover it", func(c company) string {
			c.forgeRoles("deputy", `["eu-manager"]`)
			return c.approve(c.pay("EU-1", "5000"), "deputy")
		}},
		{"another team's role", "us@example.com approved it", func(c company) string {
			c.forgeRoles("us", `["eu-manager"]`)
			return c.approve(c.pay("EU-1", "5000"), "us")
		}},
		{"a place among the rule's reviewers", "director@example.com approved it", func(c company) string {
			c.forgeRoles("director", `["director","us-manager"]`)
			return c.approve(c.pay("EU-1", "5000"), "director")
		}},
		{"the second of two approvers", "deputy@example.com approved it, but the roles that the log gives them (deputy) do not cover it. It needed 2 approvals, and had 1.", func(c company) string {
			c.forgeRoles("deputy", `["eu-manager"]`)
			return c.approve(c.pay("EU-1", "15000"), "eu", "deputy")
		}},
		{"an editor", "deputy@example.com approved it", func(c company) string {
			c.forgeRoles("deputy", `["eu-manager"]`)
			return c.Decide("deputy", c.pay("EU-1", "5000"), apptest.Edit(apptest.RefundOn("EU-1", "100"))).ID
		}},
		{"an account", "ghost@example.com approved it, but the log gives them no role", func(c company) string {
			c.forge(`UPDATE users SET email = 'ghost@example.com' WHERE email = 'eu2@example.com'`)
			return c.approve(c.pay("EU-1", "5000"), "ghost")
		}},
		{"an account that was removed", "new@example.com approved it, but the log gives them no role", func(c company) string {
			ctx, admin := c.T.Context(), c.Actor("admin")
			require.NoError(c.T, c.Accounts.AddUser(ctx, admin, account.NewUser{Email: apptest.Email("new"), Roles: []string{"eu-manager"}}))
			require.NoError(c.T, c.Accounts.RemoveInvitation(ctx, admin, apptest.Email("new")))
			c.forge(`UPDATE users SET email = 'new@example.com' WHERE email = 'eu2@example.com'`)
			return c.approve(c.pay("EU-1", "5000"), "new")
		}},
		{"a role that was just taken away", "eu@example.com approved it, but the roles that the log gives them (deputy)", func(c company) string {
			c.SetRoles("eu", "deputy")
			c.forgeRoles("eu", `["eu-manager"]`)
			return c.approve(c.pay("EU-1", "5000"), "eu")
		}},
		{"a disabled account", "eu@example.com approved it, but by the log their account was disabled", func(c company) string {
			c.Disable("eu")
			c.forge(`UPDATE users SET disabled = FALSE`)
			return c.approve(c.pay("EU-1", "5000"), "eu")
		}},
		{"a role that a later change of roles kept", "deputy@example.com approved it", func(c company) string {
			c.forgeRoles("deputy", `["eu-manager"]`)
			c.SetRoles("deputy", "auditor", "eu-manager")
			return c.approve(c.pay("EU-1", "5000"), "deputy")
		}},
		{"a role that was given only afterwards", "deputy@example.com approved it", func(c company) string {
			c.forgeRoles("deputy", `["eu-manager"]`)
			id := c.approve(c.pay("EU-1", "5000"), "deputy")
			c.forgeRoles("deputy", `["deputy"]`)
			c.SetRoles("deputy", "eu-manager")
			return id
		}},
		{"a role that was lost before the start", "It ran on the authority of eu@example.com, but by then", func(c company) string {
			id := c.approve(c.pay("EU-1", "5000"), "eu")
			c.SetRoles("eu", "deputy")
			c.Advance(2 * time.Minute)
			c.forgeRoles("eu", `["eu-manager"]`)
			return id
		}},
		{"a limit that was lowered before the start", "It ran on the authority of eu@example.com", func(c company) string {
			id := c.approve(c.pay("EU-1", "5000"), "eu")
			c.Reload(`roles: {eu-manager: {approve: [{tools: [pay], teams: [eu], up_to: {EUR: 100}}]}}`)
			c.Advance(2 * time.Minute)
			c.forgeRoles("eu", `["eu-manager","director"]`)
			return id
		}},
		{"an escalation, by disabling the reviewers", "director@example.com approved it", func(c company) string {
			c.Advance(2 * time.Minute)
			c.forge(`UPDATE users SET disabled = TRUE WHERE email LIKE 'eu%'`)
			return c.approve(c.pay("EU-1", "5000"), "director")
		}},
		{"a version of the roles that is kept out of the log", "a version of the rules and roles that is not in the log", func(c company) string {
			const widened = `roles: {deputy: {inherits: [eu-manager]}}`
			c.forge(`UPDATE settings SET value = $1 WHERE name = 'config_sha256'`, approval.Hash(string(c.Config(apptest.Teams, payments, widened).Policy())))
			c.Reload(widened)
			return c.approve(c.pay("EU-1", "5000"), "deputy")
		}},
	})
}

const (
	permitted    = `decision = 'approved', decided_at = requested_at`
	notYetRun    = `outcome = 'waiting', attempts = 0, started_at = NULL, finished_at = NULL, result = ''`
	anotherOrder = `arguments = '{"order":"EU-666","amount":5000}'`
)

func approvedBy(name string) string {
	return fmt.Sprintf(`reviews = '[{"reviewer":%q,"action":"approve","revision":1}]'`, apptest.Email(name))
}

func TestForgedCallsAreCaught(t *testing.T) {
	t.Parallel()
	catchEach(t, []forgery{
		{"an approval", "an approval by eu@example.com, which the log does not bear out", func(c company) string {
			return c.forgeCall(c.pay("EU-1", "5000"), permitted+`, `+approvedBy("eu"))
		}},
		{"the first of two approvals", "an approval by eu2@example.com, which the log does not bear out", func(c company) string {
			return c.approve(c.forgeCall(c.pay("EU-1", "15000"), approvedBy("eu2")), "eu")
		}},
		{"one person twice", "The approval of eu@example.com is that of someone who already counts", func(c company) string {
			return c.approve(c.forgeCall(c.approve(c.pay("EU-1", "15000"), "eu"), approvedBy("eu2")), "eu")
		}},
		{"an approval of the revision before", "It needed 2 approvals, and had 1", func(c company) string {
			id := c.approve(c.pay("EU-1", "15000"), "eu")
			c.Decide("eu2", id, apptest.Edit(apptest.RefundOn("EU-1", "19000")))
			return c.forgeCall(id, `decision = 'edited', reviews = replace(reviews, '"revision":1', '"revision":2')`)
		}},
		{"a smaller quorum", "It needed 2 approvals, and had 1", func(c company) string {
			return c.forgeCall(c.approve(c.pay("EU-1", "15000"), "eu"), permitted+`, approvals_needed = 1`)
		}},
		{"no need for any", "It needed 1 approval, and had 0", func(c company) string {
			return c.forgeCall(c.pay("EU-1", "5000"), `verdict = 'allow', decision = 'allowed', approvals_needed = 0`)
		}},
		{"a confirmation in place of a review", "customer@example.com asked for it", func(c company) string {
			return c.forgeCall(c.approve(c.forgeCall(c.pay("EU-1", "5000"), `verdict = 'confirm'`), "customer"), permitted+`, verdict = 'confirm'`)
		}},
		{"a review in place of a confirmation", "director@example.com answered it, though it was its requester's to confirm", func(c company) string {
			return c.approve(c.forgeCall(c.Propose("customer", "wipe", `{}`).ID, `verdict = 'review'`), "director")
		}},
		{"an escalation", "director@example.com approved it", func(c company) string {
			return c.approve(c.forgeCall(c.pay("EU-1", "5000"), `escalated_at = requested_at, reviewer_roles = NULL`), "director")
		}},
		{"the escalation of another rule", "director@example.com approved it", func(c company) string {
			c.Reload(`rules:
  - {name: large, tools: [pay], then: review, reviewers: [eu-manager], escalate: {after: 1m, to: [us-manager]}}
  - {name: other, tools: [wipe], then: review, reviewers: [eu-manager], escalate: {after: 1m, to: [director]}}`)
			id := c.forgeCall(c.pay("EU-1", "5000"), `rule = 'other'`)
			c.Advance(2 * time.Minute)
			c.SetRoles("us", "deputy") // has the waiting calls looked at
			apptest.Eventually(c.T, "the call is escalated", func() bool { return !c.Call(id).EscalatedAt.IsZero() })
			c.Reload(`rules: [{name: other, tools: [pay], then: review}]`)
			return c.approve(id, "director")
		}},
		{"an escalation that an edit then takes over", "changed outside the log: escalation", func(c company) string {
			id := c.forgeCall(c.pay("EU-1", "15000"), `escalated_at = requested_at`)
			return c.approve(c.Decide("eu", id, apptest.Edit(apptest.RefundOn("EU-1", "16000"))).ID, "director")
		}},
		{"a second edit, to cover the first", "reviewed again after it had been decided", func(c company) string {
			id := c.Decide("eu", c.pay("EU-1", "5000"), apptest.Edit(apptest.RefundOn("EU-1", "5001"))).ID
			again := apptest.Edit(apptest.RefundOn("EU-1", "5000"))
			again.Revision = 2
			return c.Decide("eu2", c.forgeCall(id, `decision = 'pending'`), again).ID
		}},
		{"the team, for the time of an edit", "us@example.com edited it, though it was not theirs to decide", func(c company) string {
			id := c.forgeCall(c.pay("EU-1", "15000"), `team = 'us', reviewer_roles = NULL`)
			return c.Decide("us", id, apptest.Edit(apptest.RefundOn("US-9", "9000"))).ID
		}},
		{"its version, to pass stricter rules", "changed outside the log: version of the rules", func(c company) string {
			id := c.pay("EU-1", "500")
			c.Reload(`rules: [{name: all, tools: [pay], then: review}]`)
			return c.forgeCall(id, `config_sha256 = (SELECT value FROM settings WHERE name = 'config_sha256')`)
		}},
		{"the requester", "eu@example.com asked for it, and so cannot approve it", func(c company) string {
			return c.approve(c.forgeCall(c.Propose("eu", "pay", apptest.RefundOn("EU-1", "5000")).ID, `requester = 'customer@example.com'`), "eu")
		}},
		{"the team, for the time of the approval", "us@example.com approved it", func(c company) string {
			return c.approve(c.forgeCall(c.pay("EU-1", "5000"), `team = 'us'`), "us")
		}},
		{"the arguments, after the approval", "changed outside the log: arguments", func(c company) string {
			return c.forgeCall(c.approve(c.pay("EU-1", "5000"), "eu"), anotherOrder)
		}},
		{"the arguments, for the time of the approval", "changed outside the log: arguments", func(c company) string {
			return c.forgeCall(c.approve(c.forgeCall(c.pay("EU-1", "5000"), anotherOrder), "eu"), `arguments = original_arguments`)
		}},
		{"the arguments of an allowed call", "changed outside the log: arguments", func(c company) string {
			return c.forgeCall(c.pay("EU-1", "5"), anotherOrder)
		}},
		{"the facts", "changed outside the log: facts", func(c company) string {
			return c.approve(c.forgeCall(c.pay("EU-1", "5000"), `facts = '{"region":"EU","paid":9000}'`), "eu")
		}},
		{"the tool", "changed outside the log: tool", func(c company) string {
			return c.forgeCall(c.pay("EU-1", "5"), `tool = 'wipe', currency = ''`)
		}},
		{"more time", "eu@example.com approved it after its time had run out", func(c company) string {
			id := c.forgeCall(c.pay("EU-1", "5000"), `expires_at = NULL`)
			c.Advance(30 * 24 * time.Hour)
			return c.approve(id, "eu")
		}},
		{"a rejected call", "by the log it had already ended", func(c company) string {
			id := c.Decide("eu", c.pay("EU-1", "5000"), apptest.Reject("No.")).ID
			return c.approve(c.forgeCall(id, notYetRun+`, decision = 'pending', reviews = NULL`), "eu2")
		}},
		{"a second run", "by the log it had already ended", func(c company) string {
			return c.forgeCall(c.run(c.approve(c.pay("EU-1", "5000"), "eu")), notYetRun)
		}},
		{"a second run, during the first", "started a second time", func(c company) string {
			return c.forgeCall(c.claim(c.approve(c.pay("EU-1", "5000"), "eu")), notYetRun)
		}},
	})
}

func TestForgedLoansAreCaught(t *testing.T) {
	t.Parallel()
	const caught = "deputy@example.com approved it for eu@example.com, but the log has no loan in force that covers it"
	approved := func(c company) string { return c.approve(c.pay("EU-1", "5000"), "deputy") }
	catchEach(t, []forgery{
		{"a loan", caught, func(c company) string {
			c.forge(`INSERT INTO loans (id, lender, borrower, starts_at, ends_at, roles) VALUES ('loan_1', 'eu@example.com', 'deputy@example.com', 1, $1, '["eu-manager"]')`,
				c.DB.Now().Add(time.Hour).UnixMicro())
			return approved(c)
		}},
		{"a later end", caught, func(c company) string {
			c.Lend("eu", "deputy", time.Hour)
			c.forge(`UPDATE loans SET ends_at = ends_at * 2`)
			c.Advance(time.Hour)
			return approved(c)
		}},
		{"an earlier start", caught, func(c company) string {
			from := c.DB.Now().Add(time.Hour)
			_, err := c.Engine.Lend(c.T.Context(), c.Actor("eu"), engine.NewLoan{To: apptest.Email("deputy"), From: from, Until: from.Add(time.Hour)})
			require.NoError(c.T, err)
			c.forge(`UPDATE loans SET starts_at = 1`)
			return approved(c)
		}},
		{"another lender", caught, func(c company) string {
			c.Lend("eu2", "deputy", time.Hour)
			c.forge(`UPDATE loans SET lender = 'eu@example.com'`)
			return approved(c)
		}},
		{"one that was ended", caught, func(c company) string {
			_, err := c.Engine.EndLoan(c.T.Context(), c.Actor("eu"), c.Lend("eu", "deputy", time.Hour).ID)
			require.NoError(c.T, err)
			c.forge(`UPDATE loans SET ended_at = NULL`)
			return approved(c)
		}},
		{"a role that was not lent", caught, func(c company) string {
			c.SetRoles("eu", "us-manager")
			c.Lend("eu", "deputy", time.Hour)
			c.SetRoles("eu", "eu-manager", "us-manager")
			c.forge(`UPDATE loans SET roles = '["eu-manager"]'`)
			return approved(c)
		}},
		{"a role that the lender lost and regained", caught, func(c company) string {
			c.SetRoles("eu", "eu-manager", "us-manager")
			c.Lend("eu", "deputy", time.Hour)
			c.SetRoles("eu", "us-manager")
			c.SetRoles("eu", "eu-manager", "us-manager")
			c.forge(`UPDATE loans SET roles = '["eu-manager"]'`)
			return approved(c)
		}},
		{"the lender's role", "deputy@example.com approved it for us@example.com", func(c company) string {
			c.forgeRoles("us", `["eu-manager"]`)
			c.Lend("us", "deputy", time.Hour)
			return approved(c)
		}},
		{"the borrower's role", "customer2@example.com approved it for eu@example.com", func(c company) string {
			c.forgeRoles("customer2", `["deputy"]`)
			c.Lend("eu", "customer2", time.Hour)
			return c.approve(c.pay("EU-1", "5000"), "customer2")
		}},
		{"a borrower who was disabled before the start", "It ran on the authority of deputy@example.com, but by then", func(c company) string {
			c.Lend("eu", "deputy", time.Hour)
			id := approved(c)
			c.Disable("deputy")
			c.Advance(2 * time.Minute)
			c.forge(`UPDATE users SET disabled = FALSE`)
			return id
		}},
		{"a lender who counts twice", "The approval of deputy@example.com for eu@example.com is that of someone who already counts", func(c company) string {
			c.Lend("eu", "deputy", time.Hour)
			return c.approve(c.forgeCall(c.approve(c.pay("EU-1", "15000"), "eu"), approvedBy("eu2")), "deputy")
		}},
	})
}

func TestForgedStandingApprovalsAreCaught(t *testing.T) {
	t.Parallel()
	give := func(c company, requester, order string) {
		c.Decide("eu", c.Propose(requester, "pay", apptest.RefundOn(order, "3000")).ID, apptest.ApproveStanding("4000", 1))
	}
	// moved makes one that was given for something else match the customer's order EU-1, as a revoked one did.
	moved := func(c company, requester, order string) string {
		give(c, "customer", "EU-1")
		c.forge(`UPDATE standing_approvals SET ended_at = 1`)
		give(c, requester, order)
		c.forge(`UPDATE standing_approvals SET (key, requester, per_value) = (SELECT key, requester, per_value FROM standing_approvals WHERE ended_at = 1)`)
		return c.pay("EU-1", "3500")
	}
	changed := func(set, amount string) func(company) string {
		return func(c company) string {
			give(c, "customer", "EU-1")
			c.forge(`UPDATE standing_approvals SET ` + set)
			return c.pay("EU-1", amount)
		}
	}
	catchEach(t, []forgery{
		{"a standing approval", "of eu@example.com that was not in force", changed(`id = 'standing_1'`, "3500")},
		{"its giver", "of eu2@example.com that was not in force", changed(`giver = 'eu2@example.com'`, "3500")},
		{"its limit", "for a smaller amount", changed(`up_to = '9000'`, "8000")},
		{"its uses", "whose uses were spent", func(c company) string {
			give(c, "customer", "EU-1")
			c.run(c.pay("EU-1", "3100"))
			c.forge(`UPDATE standing_approvals SET uses_left = 1`)
			return c.pay("EU-1", "3500")
		}},
		{"its end", "that was not in force", func(c company) string {
			give(c, "customer", "EU-1")
			c.forge(`UPDATE standing_approvals SET ends_at = ends_at * 2`)
			c.Advance(24 * time.Hour)
			return c.pay("EU-1", "3500")
		}},
		{"one that was revoked", "that was not in force", func(c company) string {
			give(c, "customer", "EU-1")
			open, err := c.DB.OpenStanding(c.T.Context(), c.DB.Now())
			require.NoError(c.T, err)
			_, err = c.Engine.Revoke(c.T.Context(), c.Actor("eu"), open[0].ID)
			require.NoError(c.T, err)
			c.forge(`UPDATE standing_approvals SET ended_at = NULL`)
			return c.pay("EU-1", "3500")
		}},
		{"its requester", "for another requester or value of per", func(c company) string { return moved(c, "customer2", "EU-1") }},
		{"its order", "for another requester or value of per", func(c company) string { return moved(c, "customer", "EU-2") }},
		{"its team", "for another rule, agent, tool, team or currency", func(c company) string {
			c.SetRoles("eu", "eu-manager", "us-manager")
			return moved(c, "customer", "US-1")
		}},
		{"its giver's role", "eu@example.com approved it, but", func(c company) string {
			give(c, "customer", "EU-1")
			c.SetRoles("eu", "deputy")
			c.forgeRoles("eu", `["eu-manager"]`)
			return c.pay("EU-1", "3500")
		}},
	})
}

func TestACallThatWasNeverAskedForIsCaught(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		c := newCompany(t, db)
		c.forgeCall(c.pay("EU-1", "5"), `id = 'call_forged'`)
		c.claim("call_forged")
		report, err := c.Audit.Verify(t.Context(), proof.Trust{}, audit.VerifyOptions{Authority: true})
		require.NoError(t, err)
		require.Len(t, report.Authority.Failures, 1)
		assert.Contains(t, report.Authority.Failures[0].String(), "never asked for")
	})
}

func TestEnvelopesGiveAwayCallsFromBeforeAPacksPeriod(t *testing.T) {
	t.Parallel()
	c := newCompany(t, dbtest.SQLite(t))
	rejected, waiting := c.Decide("eu", c.pay("EU-1", "5000"), apptest.Reject("No.")).ID, c.pay("EU-2", "5000")
	later := c.DB.Now()
	for _, id := range []string{rejected, waiting} {
		c.run(c.forgeCall(id, notYetRun+`, verdict = 'allow', decision = 'allowed', approvals_needed = 0, reviews = NULL`))
	}
	failures := c.checkPack(audit.Filter{From: later}).Failures
	require.Len(t, failures, 2)
	assert.Regexp(t, rejected+".*had already ended", failures[0].String())
	assert.Regexp(t, waiting+".*let through by no review", failures[1].String())
}
