package api

import (
	"net/http"
	"strings"

	"countersign/internal/approval"
	"countersign/internal/engine"
)

func (a api) listLoans(r *request) error {
	loans, err := a.Inbox.Loans(r.Context(), r.actor)
	return r.reply(struct {
		Delegations []approval.Loan `json:"delegations"`
	}{append([]approval.Loan{}, loans...)}, err)
}

func (a api) lend(r *request) error {
	var asked engine.NewLoan
	var from, until string
	err := r.read(text("to", &asked.To), text("from", &from), text("until", &until))
	if err != nil {
		return err
	}
	if asked.From, _, err = approval.ParseSpan("from", strings.TrimSpace(from)); err != nil {
		return err
	}
	if _, asked.Until, err = approval.ParseSpan("until", strings.TrimSpace(until)); err != nil {
		return err
	}
	loan, err := a.Engine.Lend(r.Context(), r.actor, asked)
	if err != nil {
		return err
	}
	return r.write(http.StatusCreated, loan)
}

func (a api) endLoan(r *request) error {
	if err := r.read(); err != nil {
		return err
	}
	return r.reply(a.Engine.EndLoan(r.Context(), r.actor, r.id()))
}
