package authz

import "countersign/internal/approval"

// Shown returns a call that the actor may see, without what is only for staff unless
// they oversee it, and without what other teams add to its total. Its comments are for its two sides.
func (r *Roles) Shown(a approval.Actor, c approval.Call) approval.Call {
	if len(c.Comments) > 0 && !r.May(a, See, c) { // it is only in a run that they may read
		c.Comments = nil
	}
	if a.Guest != nil { // a twin may have come through another application
		c.Reason, _ = approval.CutTwinIDs(c.Reason)
		c.Result, _ = approval.CutTwinIDs(c.Result)
	}
	if c.HasStaffOnly() && !r.oversees(a, c) {
		shown := c.ForRequester()
		if a.Email == c.Via { // it wrote the profile, which may hold what it keeps from its user
			shown.Profile = c.Profile
		}
		return shown
	}
	if c.Total != nil && len(c.Total.OtherTeams) > 0 && !r.Audits(a) {
		c.Total = c.Total.Without(func(team string) bool {
			return !r.allows(r.withLent(a), request{action: serve, tool: c.Tool, team: team})
		})
	}
	return c
}

// AllShown is Shown for the calls of a run or conversation that the actor may read. It leaves out those of other teams.
func (r *Roles) AllShown(a approval.Actor, calls []approval.Call) []approval.Call {
	shown := make([]approval.Call, 0, len(calls))
	for _, c := range calls {
		if c.OwnedBy(a) || r.oversees(a, c) || !r.OfAnotherTeam(a, c) {
			shown = append(shown, r.Shown(a, c))
		}
	}
	return shown
}

// OfAnotherTeam goes by the actor's grants on the call's tool or, if they have none, by all their grants.
func (r *Roles) OfAnotherTeam(a approval.Actor, c approval.Call) bool {
	roles := r.withLent(a)
	if r.MayApproveTool(roles, c.Tool) {
		return !r.allows(roles, request{action: serve, tool: c.Tool, team: c.Team})
	}
	return c.Team != "" && !r.allows(roles, request{action: join, team: c.Team})
}
