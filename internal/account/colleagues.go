package account

import (
	"context"

	"countersign/internal/approval"
)

// Colleague is someone to whom the caller can lend.
type Colleague struct {
	Email, Name string
	Lent        []string // the caller's roles that they would get
}

// Colleagues returns the enabled users to whom any of the caller's roles may be lent, by email.
func (s *Service) Colleagues(ctx context.Context, by approval.Actor) ([]Colleague, error) {
	roles := s.policy.Snapshot().Roles
	if !roles.MayLend(by.Roles) {
		return nil, nil
	}
	users, err := s.db.Users(ctx)
	var colleagues []Colleague
	for _, u := range users {
		if lent := roles.Lent(by.Roles, u.Roles); len(lent) > 0 && !u.Disabled && !approval.SamePerson(u.Email, by.Email) {
			colleagues = append(colleagues, Colleague{u.Email, u.Name, lent})
		}
	}
	return colleagues, err
}
