// Package shop is the system behind the demo's tools. It keeps its orders in
// memory, and only pretends to move money and send email.
package shop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Shop is an HTTP server. It does not check whose order a request names: that is left to the rules.
type Shop struct {
	key    string
	routes *http.ServeMux

	mu        sync.Mutex
	orders    []Order
	transfers []transfer
}

// Action holds the arguments of any of the shop's tools, and is echoed as the receipt.
type Action struct {
	Order   string      `json:"order,omitempty"`
	Amount  json.Number `json:"amount,omitempty"`
	Address string      `json:"address,omitempty"`
	To      string      `json:"to,omitempty"`
	Subject string      `json:"subject,omitempty"`
	Body    string      `json:"body,omitempty"`
}

// Receipt is the answer to an action that the shop did not refuse.
type Receipt struct {
	Status string `json:"status"`
	Action
	Transfer int    `json:"transfer,omitempty"` // of a refund that is not made at once
	Failure  string `json:"failure,omitempty"`
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	text   string
}

// New returns a shop with the sample orders, which serves bearers of the key.
func New(key string) *Shop {
	s := &Shop{key: key, routes: http.NewServeMux(), orders: sampleOrders()}
	s.routes.HandleFunc("GET /orders", s.list)
	s.routes.HandleFunc("GET /orders/{order}", s.lookUp)
	s.routes.HandleFunc("GET /facts/{order}", s.facts)
	s.routes.HandleFunc("POST /refunds", s.change(s.refund))
	s.routes.HandleFunc("GET /transfers/{number}", s.followTransfer)
	s.routes.HandleFunc("POST /cancellations", s.change(cancel))
	s.routes.HandleFunc("POST /address-changes", s.change(redirect))
	s.routes.HandleFunc("POST /emails", email)
	return s
}

func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+s.key {
		http.Error(w, "The shop's key is missing or wrong.", http.StatusUnauthorized)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// Order returns an order as it stands.
func (s *Shop) Order(number string) (Order, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if order := s.find(number); order != nil {
		return *order, true
	}
	return Order{}, false
}

func (s *Shop) find(number string) *Order {
	if i := slices.IndexFunc(s.orders, func(o Order) bool { return o.Number == number }); i >= 0 {
		return &s.orders[i]
	}
	return nil
}

// OrdersOf returns a customer's orders as they stand.
func (s *Shop) OrdersOf(customer string) []Order {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.orders), func(o Order) bool { return o.Owner != customer })
}

func (s *Shop) list(w http.ResponseWriter, r *http.Request) {
	answer(w, s.OrdersOf(r.Header.Get("Countersign-Requester")))
}

func (s *Shop) lookUp(w http.ResponseWriter, r *http.Request) {
	if order, ok := s.Order(r.PathValue("order")); ok {
		answer(w, order)
	} else {
		http.Error(w, noSuchOrder, http.StatusNotFound)
	}
}

const noSuchOrder = "There is no such order."

// facts gives an order that does not exist no owner, so that one rule turns
// away both it and someone else's, without telling which it was.
func (s *Shop) facts(w http.ResponseWriter, r *http.Request) {
	if order, ok := s.Order(r.PathValue("order")); ok {
		answer(w, struct {
			Order
			Region string `json:"region"`
		}{order, order.Region})
	} else {
		answer(w, json.RawMessage(`{"owner":""}`))
	}
}

func (s *Shop) change(apply func(*Order, Action) (Receipt, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		action, ok := readAction(w, r)
		if !ok {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if order := s.find(action.Order); order == nil {
			http.Error(w, noSuchOrder, http.StatusNotFound)
		} else if receipt, refused := apply(order, action); refused != nil {
			http.Error(w, refused.text, refused.status)
		} else {
			answer(w, receipt)
		}
	}
}

func (s *Shop) refund(order *Order, action Action) (Receipt, *refusal) {
	amount := euros(action.Amount)
	switch {
	case !amount.IsPositive() || !amount.Shift(2).IsInteger():
		return Receipt{}, &refusal{http.StatusUnprocessableEntity, "The amount must be a whole number of cents, above zero."}
	case amount.GreaterThan(order.Refundable()):
		return Receipt{}, &refusal{http.StatusUnprocessableEntity, fmt.Sprintf("Only %s EUR is left to refund.", order.Refundable().StringFixed(2))}
	case order.Number == ExpiredCard:
		return Receipt{}, &refusal{http.StatusPaymentRequired, "The card that paid for this order has expired."}
	case order.Number == SilentProvider:
		return Receipt{}, &refusal{http.StatusGatewayTimeout, "The payment provider did not answer."}
	case order.Number == ClosedAccount:
		return s.startTransfer(action), nil
	}
	order.Refunded = json.Number(euros(order.Refunded).Add(amount).String())
	return Receipt{Status: "refunded", Action: action}, nil
}

func cancel(order *Order, action Action) (Receipt, *refusal) {
	if order.Status != Processing {
		return Receipt{}, tooLate(order)
	}
	order.Status, order.Refunded = Cancelled, order.Paid
	return Receipt{Status: "cancelled", Action: action}, nil
}

func redirect(order *Order, action Action) (Receipt, *refusal) {
	if order.Status != Processing {
		return Receipt{}, tooLate(order)
	}
	order.Address = action.Address
	return Receipt{Status: "changed", Action: action}, nil
}

func tooLate(order *Order) *refusal {
	return &refusal{http.StatusConflict, fmt.Sprintf("The order has already been %s.", order.Status)}
}

func email(w http.ResponseWriter, r *http.Request) {
	if action, ok := readAction(w, r); ok {
		answer(w, Receipt{Status: "sent", Action: Action{To: action.To, Subject: action.Subject}})
	}
}

func readAction(w http.ResponseWriter, r *http.Request) (action Action, ok bool) {
	if err := json.NewDecoder(r.Body).Decode(&action); err != nil {
		http.Error(w, "The body is not the JSON that was expected.", http.StatusBadRequest)
		return action, false
	}
	return action, true
}

func answer[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(body); err != nil {
		panic(http.ErrAbortHandler)
	}
}
