# yaml-language-server: $schema=../../grammar/contract.schema.json
# An airline's support chat. The tools and the policy follow the airline domain of tau-bench, by Sierra; the wording is
# this project's. docs/guides/enforce-a-policy.md shows what the rules catch in real conversations.
ptc: 1
name: airline
description: Book, change and cancel flights within the airline's policy.
model: gpt-5.6-terra
chat: true

types:
  Cabin: enum<basic_economy | economy | business>
  TripType: enum<one_way | round_trip>
  Passenger: {first_name: string, last_name: string, dob: string}
  Payment: {payment_id: string, amount: number}
  Choice: {flight_number: string, date: date, origin?: string, destination?: string, price?: number}
  Flight: {flight_number: string, date: date, origin: string, destination: string, price: number}
  ByCabin: {basic_economy: number, economy: number, business: number}
  Offer:
    flight_number: string
    origin: string
    destination: string
    date?: date
    scheduled_departure_time_est: string
    scheduled_arrival_time_est: string
    available_seats: ByCabin
    prices: ByCabin
  Reservation:
    reservation_id: string
    user_id: string
    status?: string
    origin: string
    destination: string
    flight_type: TripType
    cabin: Cabin
    flights: list<Flight>
    passengers: list<Passenger>
    payment_history: list<Payment>
    created_at: string "in EST, without an offset"
    total_baggages: integer
    nonfree_baggages: integer
    insurance: enum<yes | no>
  PaymentMethod: {source: string, amount?: number, brand?: string, last_four?: string}
  User:
    name: {first_name: string, last_name: string}
    dob: string
    membership: enum<regular | silver | gold>
    payment_methods: map<PaymentMethod>
    saved_passengers: list<Passenger>
    reservations: list<string>

# The airline's API reports a failure as a line of text in place of the record. It checks prices, seats and balances
# itself, and refuses a payment method that is not the customer's, or a certificate for a change.
tools:
  get_user_details:
    description: A customer's profile, with their payment methods and reservation ids.
    effect: read
    args: {user_id: string}
    returns: User
    error_when: '"membership" not in result'
  get_reservation_details:
    description: One reservation.
    effect: read
    args: {reservation_id: string}
    returns: Reservation
    error_when: &no_reservation '"created_at" not in result'
  list_all_airports:
    description: The city of each airport code.
    effect: read
  search_direct_flight:
    description: Nonstop flights on a day.
    effect: read
    args: &journey {origin: string "an airport code", destination: string, date: date}
    returns: list<Offer>
  search_onestop_flight:
    description: Pairs of connecting flights on a day.
    effect: read
    args: *journey
    returns: list<list<Offer>>
  calculate:
    description: The value of an arithmetic expression.
    effect: read
    args: {expression: string}
  think:
    description: Write down your reasoning. Nothing happens.
    effect: read
    args: {thought: string}

  book_reservation:
    description: Make and pay for a reservation.
    effect: write
    repeatable: true # A customer may cancel a trip and book it again.
    args:
      user_id: string
      origin: string
      destination: string
      flight_type: TripType
      cabin: Cabin
      flights: list<Choice>
      passengers: list<Passenger>
      payment_methods: list<Payment>
      total_baggages: integer
      nonfree_baggages: integer "the bags that are charged for"
      insurance: enum<yes | no>
    returns: Reservation
    error_when: *no_reservation
  update_reservation_flights:
    description: Set a reservation's cabin and flights. List the flights that stay, too.
    effect: write
    repeatable: true # A customer may change something, and then change it back.
    args: {reservation_id: string, cabin: Cabin, flights: list<Choice>(1..), payment_id: string}
    returns: Reservation
    error_when: *no_reservation
  update_reservation_baggages:
    description: Set a reservation's number of checked bags, and how many of those are charged for.
    effect: write
    args: {reservation_id: string, total_baggages: integer, nonfree_baggages: integer, payment_id: string}
    returns: Reservation
    error_when: *no_reservation
  update_reservation_passengers:
    description: Set who travels on a reservation.
    effect: write
    repeatable: true
    args: {reservation_id: string, passengers: list<Passenger>}
    returns: Reservation
    error_when: *no_reservation
  cancel_reservation:
    description: Cancel a whole reservation. The refund takes five to seven working days.
    effect: write
    args: {reservation_id: string}
    returns: Reservation
    error_when: *no_reservation
  send_certificate:
    description: Give a customer a travel certificate, in dollars.
    effect: write
    args: {user_id: string, amount: number}
    returns: string
    error_when: startswith(result, "Error")
  transfer_to_human_agents:
    description: Hand the chat to a colleague.
    effect: write
    args: {summary: string}

stages:
  help:
    mode: direct
    goal: >-
      You are an airline's support agent, and it is 15:00 EST on 15 May 2024. Help the customer to book, change or
      cancel a trip, as far as the rules allow, and decline the rest. Ask for their user id first, and read a
      reservation before you touch it. Tell them what a change will cost, and wait for their yes. A bag beyond the
      allowance costs $50, and insurance $30 for each passenger. Insurance covers a cancellation for health or weather
      only, so ask for the reason. Offer a certificate only to a customer who asks to be compensated: $100 for each
      passenger if the airline cancelled their flight, or $50 if a delay made them change or cancel the trip. Hand
      over to a colleague only when your tools cannot do what is needed.

    let:
      now: datetime("2024-05-15T15:00:00-05:00")

      # The reservation that a call is about. Its record may be older than a change made in this chat.
      record: >-
        last([c.result for c in chat.calls.book_reservation
              if c.result and c.result.reservation_id == args.reservation_id]
             + [c.result for c in chat.calls.get_reservation_details if c.args.reservation_id == args.reservation_id])
      flight_changes: >-
        c for c in chat.calls.update_reservation_flights if c.result and c.args.reservation_id == args.reservation_id
      bag_changes: >-
        c for c in chat.calls.update_reservation_baggages if c.result and c.args.reservation_id == args.reservation_id
      cabin: last(flight_changes[*].args.cabin, default=record.cabin)
      flights: last(flight_changes[*].result.flights, default=record.flights)
      bags: last(bag_changes[*].result.total_baggages, default=record.total_baggages)
      charged_bags: last(bag_changes[*].result.nonfree_baggages, default=record.nonfree_baggages)

      # Changing flights.
      keeps_flights: >-
        same([(f.flight_number, f.date) for f in args.flights], [(f.flight_number, f.date) for f in flights])
      offers: chat.calls.search_direct_flight[*].result[*] + chat.calls.search_onestop_flight[*].result[*][*]
      routes: >-
        {f.flight_number: (f.origin, f.destination) for f in offers + flights}
      new_routes: routes[f.flight_number] for f in args.flights
      keeps_airports: >-
        new_routes[0][0] == flights[0].origin and new_routes[-1][1] == flights[-1].destination
        and (record.destination in [to for _, to in new_routes] or record.destination not in flights[*].destination)

      # Bags. Where the customer's profile was not read, a charge must be right for some level of membership.
      free_bags: >-
        {"regular": {"basic_economy": 0, "economy": 1, "business": 2},
         "silver": {"basic_economy": 1, "economy": 2, "business": 3},
         "gold": {"basic_economy": 2, "economy": 3, "business": 3}}
      levels: >-
        {c.args.user_id: [c.result.membership] for c in chat.calls.get_user_details}
      allowances: >-
        free_bags[level][cabin] * len(record.passengers) for level in get(levels, record.user_id, keys(free_bags))
      bags_to_charge: >-
        max(0, args.total_baggages - free_bags[level][args.cabin] * len(args.passengers))
        for level in get(levels, args.user_id, keys(free_bags))

      # Paying and compensating.
      paid_with: counts(split(p.payment_id, "_")[0] for p in args.payment_methods)
      disrupted: >-
        chat.calls.update_reservation_flights[*].args.reservation_id
        + chat.calls.cancel_reservation[*].args.reservation_id

    # The model reads the API's errors and tries something else. A write waits for approval, which is the default.
    tools:
      get_user_details:
      get_reservation_details:
      list_all_airports:
      search_direct_flight:
      search_onestop_flight:
      calculate:
      think:
      book_reservation:
        tolerate: 100%
        allow: >-
          len(args.passengers) <= 5
          and paid_with["certificate"] <= 1 and paid_with["credit"] <= 1 and paid_with["gift"] <= 3
          and args.nonfree_baggages in bags_to_charge
      update_reservation_flights:
        tolerate: 100%
        allow: keeps_flights or (cabin != "basic_economy" and keeps_airports)
      update_reservation_baggages:
        tolerate: 100%
        # Either count the charged bags afresh, or add the new ones to those that were charged before.
        allow: >-
          args.total_baggages >= bags
          and any(args.nonfree_baggages in [max(0, args.total_baggages - free),
                                            charged_bags + max(0, args.total_baggages - max(free, bags))]
                  for free in allowances)
      update_reservation_passengers:
        tolerate: 100%
        allow: len(args.passengers) == len(record.passengers)
      cancel_reservation:
        tolerate: 100%
        allow: >-
          all(f.date >= date(now) for f in flights)
          and (hours_between(record.created_at + "-05:00", now) <= 24
               or cabin == "business" or record.insurance == "yes")
      send_certificate:
        tolerate: 100%
        allow: >-
          any(r.user_id == args.user_id
              and (r.insurance == "yes" or r.cabin == "business" or levels[args.user_id] != ["regular"])
              and (args.amount == 100 * len(r.passengers)
                   or args.amount == 50 * len(r.passengers) and r.reservation_id in disrupted)
              for r in chat.calls.get_reservation_details[*].result)
      transfer_to_human_agents:
        approval: never
        max_calls: 1

    # What to look up and what to change is for the customer and the model to settle.
    unchecked:
      - calls.get_user_details
      - calls.get_reservation_details
      - calls.search_direct_flight
      - calls.search_onestop_flight
      - calls.book_reservation
      - calls.update_reservation_flights
      - calls.update_reservation_baggages
      - calls.update_reservation_passengers
      - calls.cancel_reservation
      - calls.send_certificate
      - calls.transfer_to_human_agents
    answer:
      sources: any # This example is about the writes. Remove this to hold each figure in an answer to its source.
