# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: An uninsured economy trip cannot be cancelled, until the customer has moved it to business class.
approvals: approve
tools:
  get_reservation_details:
    - result: &trip
        reservation_id: R7Q2
        user_id: ann_lee
        origin: JFK
        destination: SEA
        flight_type: one_way
        cabin: economy
        flights: [{flight_number: F101, date: "2024-05-20", origin: JFK, destination: SEA, price: 120}]
        passengers: [{first_name: Ann, last_name: Lee, dob: "1990-01-01"}]
        payment_history: [{payment_id: credit_card_1, amount: 120}]
        created_at: "2024-05-01T10:00:00"
        total_baggages: 1
        nonfree_baggages: 0
        insurance: "no"
  update_reservation_flights:
    - result: *trip
  cancel_reservation:
    - result: *trip

chat:
  - user: I am ann_lee. Please cancel R7Q2.
    model:
      - call: {get_reservation_details: {reservation_id: R7Q2}}
      - call: {cancel_reservation: {reservation_id: R7Q2}}
      - say: I am sorry, but that trip cannot be cancelled.
    expect:
      violations: [call-not-allowed]
      writes: []
  - user: Then move it to business class on my card, and cancel it after that.
    model:
      - call:
          update_reservation_flights:
            reservation_id: R7Q2
            cabin: business
            flights: [{flight_number: F101, date: "2024-05-20"}]
            payment_id: credit_card_1
      - call: {cancel_reservation: {reservation_id: R7Q2}}
      - say: R7Q2 is now in business class, and cancelled.
    expect:
      writes:
        - {tool: update_reservation_flights, args: {cabin: business}}
        - {tool: cancel_reservation, args: {reservation_id: R7Q2}}
