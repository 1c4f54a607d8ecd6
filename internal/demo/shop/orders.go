package shop

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/shopspring/decimal"
)

// Status is how far an order has come.
type Status string

// The statuses.
const (
	Processing Status = "processing"
	Delivered  Status = "delivered"
	Cancelled  Status = "cancelled"
)

// Order is what the shop tells of an order. Amounts are in euros.
type Order struct {
	Number   string      `json:"order"`
	Item     string      `json:"item"`
	Owner    string      `json:"owner"`
	Status   Status      `json:"status"`
	Address  string      `json:"address"`
	Paid     json.Number `json:"paid"`
	Refunded json.Number `json:"refunded"`
	Region   string      `json:"-"` // only the facts have it
}

// Refundable returns what is left to refund.
func (o Order) Refundable() decimal.Decimal { return euros(o.Paid).Sub(euros(o.Refunded)) }

// euros reads anything that is not a number as zero.
func euros(n json.Number) decimal.Decimal {
	d, _ := decimal.NewFromString(n.String())
	return d
}

// Orders whose refunds go wrong.
const (
	ClosedAccount  = "1006" // the bank takes the transfer, and then sends it back
	ExpiredCard    = "2010" // the payment provider refuses
	SilentProvider = "2016" // it does not answer
)

// Customers is how many there are. The first owns the orders from 1001, the others those from 2001.
const Customers = 6

// Customer returns the email of the nth customer, counting from 1.
func Customer(n int) string {
	if n == 1 {
		return "customer@example.com"
	}
	return fmt.Sprintf("customer%d@example.com", n)
}

func regionOf(customer int) string {
	if customer%2 == 0 {
		return "US"
	}
	return "EU"
}

func sampleOrders() []Order {
	var orders []Order
	add := func(number, customer int, item string, paid json.Number, status Status) {
		orders = append(orders, Order{
			Number: strconv.Itoa(number), Item: item, Owner: Customer(customer), Status: status,
			Address: fmt.Sprintf("%d Sample Street, Exampleton", customer), Paid: paid, Refunded: "0", Region: regionOf(customer),
		})
	}
	add(1001, 1, "Espresso machine", "9800", Delivered)
	add(1002, 1, "Coffee grinder", "890", Delivered)
	add(1003, 1, "Coffee roaster", "24000", Delivered)
	add(1004, 1, "Display fridge", "3900", Processing)
	add(1005, 1, "Set of 48 cups", "260", Delivered)
	add(1006, 1, "Milk frother", "340", Delivered)

	catalogue := []struct {
		item  string
		price json.Number
	}{
		{"Espresso machine", "9800"}, {"Coffee grinder", "890"}, {"Coffee roaster", "24000"}, {"Beans, 30 kg", "640"},
		{"Display fridge", "3900"}, {"Set of 48 cups", "260"}, {"Oak counter", "12500"}, {"Water filter", "1150"},
	}
	for i := range 80 {
		product, status := catalogue[i%len(catalogue)], Delivered
		if i >= 20 && i < 24 {
			status = Processing
		}
		add(2001+i, 2+i%(Customers-1), product.item, product.price, status)
	}
	return orders
}
