package inbox

import (
	"context"

	"countersign/internal/approval"
)

// mostTeamTools bounds the search for teams, of which facts could make any number.
const mostTeamTools = 1000

// Teams returns the teams whose calls the actor may review: those that their grants name, and
// those with calls that their wider grants cover. A name may be there more than once.
func (b *Inbox) Teams(ctx context.Context, a approval.Actor) ([]string, error) {
	roles := b.policy.Snapshot().Roles
	named, all := roles.NamedTeams(a)
	if all {
		return named, nil
	}
	found, err := b.db.TeamTools(ctx, mostTeamTools)
	return append(named, roles.TeamsInCharge(a, found)...), err
}
