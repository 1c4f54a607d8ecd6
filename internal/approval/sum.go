package approval

import "github.com/shopspring/decimal"

// LatestShown is how many of a total's calls are named to the reviewer.
const LatestShown = 50

// Sum is what some calls of a total come to. They are added newest first.
type Sum struct {
	Shares []Share      // in the order of their newest calls
	Latest []CallOfTeam // up to LatestShown

	places map[[2]string]int // in Shares, by team and currency
}

// Share is the calls of one team in one currency. It is stored as JSON, as CallOfTeam is.
type Share struct {
	Team     string          `json:"team,omitempty"`
	Currency string          `json:"currency,omitempty"`
	Amount   decimal.Decimal `json:"amount"`
	Count    int             `json:"count"`
}

// CallOfTeam names a call in a Sum.
type CallOfTeam struct {
	ID   string `json:"id"`
	Team string `json:"team,omitempty"`
}

// AddCall adds an older call. An amount that is missing or negative adds nothing.
func (s *Sum) AddCall(id, team, currency string, amount Amount) {
	s.AddShare(Share{team, currency, amount.counted(), 1})
	s.AddLatest(CallOfTeam{id, team})
}

// Add adds older calls.
func (s *Sum) Add(older Sum) {
	for _, share := range older.Shares {
		s.AddShare(share)
	}
	s.AddLatest(older.Latest...)
}

// AddShare adds older calls without naming them.
func (s *Sum) AddShare(older Share) {
	key := [2]string{older.Team, older.Currency}
	if i, ok := s.places[key]; ok {
		s.Shares[i].Amount = s.Shares[i].Amount.Add(older.Amount)
		s.Shares[i].Count += older.Count
		return
	}
	if s.places == nil {
		s.places = map[[2]string]int{}
	}
	s.places[key], s.Shares = len(s.Shares), append(s.Shares, older)
}

// AddLatest names as many of the older calls as there is room for.
func (s *Sum) AddLatest(older ...CallOfTeam) {
	s.Latest = append(s.Latest, older[:min(len(older), LatestShown-len(s.Latest))]...)
}
