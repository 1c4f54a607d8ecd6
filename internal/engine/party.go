package engine

import (
	"cmp"
	"context"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Party is whom a request is for, and the application that sends it, if any.
type Party struct{ Requester, Via string }

// PartyOf checks that the actor may use the agent for the person named.
func PartyOf(p *policy.Snapshot, a approval.Actor, agent, onBehalfOf string) (Party, error) {
	if _, ok := p.Config.Agents[agent]; !ok {
		return Party{}, approval.Errorf(approval.NotFound, "There is no agent named %q.", approval.Name(agent))
	}
	if !p.Roles.MayUse(a.Roles, agent) {
		return Party{}, approval.Errorf(approval.Forbidden, "None of your roles may use the agent %q.", agent)
	}
	switch person := approval.PersonID(onBehalfOf); {
	case onBehalfOf == "" || approval.SamePerson(person, a.Email):
		return Party{Requester: a.Email}, nil
	case !p.Roles.MayActForOthers(a.Roles):
		return Party{}, approval.Errorf(approval.Forbidden, "on_behalf_of needs a role with act_for_others.")
	case person == "" || person == approval.Erased || person != approval.Name(person):
		return Party{}, approval.Errorf(approval.BadRequest, "on_behalf_of must be an email or an id of 1 to %d bytes.", approval.MaxName)
	default:
		return Party{Requester: person, Via: a.Email}, nil
	}
}

// MayPropose refuses an actor who may not make calls from outside as the agent.
func (e *Engine) MayPropose(ctx context.Context, p *policy.Snapshot, a approval.Actor, agent string) error {
	if err := a.Require(approval.ScopeUse); err != nil {
		return err
	}
	switch _, err := PartyOf(p, a, agent, ""); {
	case err != nil:
		return cmp.Or(e.Replica.RequireCurrent(ctx, p), err)
	case len(p.Agent(agent).Models) > 0:
		return approval.Errorf(approval.Forbidden, "The agent %q has models and makes its own calls; send it a message with POST /runs.", agent)
	}
	return nil
}
