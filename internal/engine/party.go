package engine

import (
	"cmp"
	"context"

	"countersign/internal/approval"
	"countersign/internal/policy"
)

// Party is whom a request is for, and the application that sends it, if any.
type Party struct {
	Requester, Via string
	Profile        approval.Profile
}

// PartyOf checks that the actor may use the agent for the person named.
func PartyOf(p *policy.Snapshot, a approval.Actor, agent, onBehalfOf string) (Party, error) {
	if a.Guest != nil {
		return partyOfGuest(*a.Guest, agent, onBehalfOf)
	}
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

func partyOfGuest(g approval.Guest, agent, onBehalfOf string) (Party, error) {
	switch {
	case agent != g.Agent:
		return Party{}, approval.Errorf(approval.Forbidden, "This chat session is only for the agent %q.", g.Agent)
	case onBehalfOf != "" && !approval.SamePerson(approval.PersonID(onBehalfOf), g.Requester):
		return Party{}, approval.Errorf(approval.Forbidden, "A chat session cannot act for anyone else.")
	}
	return Party{g.Requester, g.Via, g.Profile}, nil
}

// PartyWith is PartyOf for a request that may give a profile.
func PartyWith(p *policy.Snapshot, a approval.Actor, agent, onBehalfOf string, profile approval.Profile) (Party, error) {
	party, err := PartyOf(p, a, agent, onBehalfOf)
	switch {
	case err != nil || profile == nil:
		return party, err
	case a.Guest != nil:
		return Party{}, approval.Errorf(approval.Forbidden, "A chat session cannot set its profile.").At("profile")
	case !p.Roles.MayActForOthers(a.Roles):
		return Party{}, approval.Errorf(approval.Forbidden, "profile needs a role with act_for_others.").At("profile")
	case party.Via == "":
		return Party{}, approval.Errorf(approval.BadRequest, "profile describes someone else, so it needs on_behalf_of.").At("profile")
	}
	party.Profile = profile
	return party, profile.Check()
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
