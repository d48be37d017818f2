# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: support_chat
description: Answer a customer's questions about their orders, and refund those that were delivered.
model: gpt-5.6-terra
chat: true
include: tools.yaml  # Written by `ptcc import shop.py -o tools.yaml`. Only the two `bind` lines were added.

context:
  customer: string

stages:
  help:
    mode: direct
    goal: >-
      You are the shop's support agent. Answer questions about the customer's orders. If they ask for it, refund a
      delivered order in full. Ask for the order's number if they have not given it.
    tools:
      get_order:
        allow: any(mentions(text, args.order) for text in chat.messages)
      refund:
        allow: >-
          any(c.args.order == args.order and c.result.status == "delivered" and c.result.refundable == args.amount
              for c in chat.calls.get_order)
        approval: args.amount > 50
        once_per: args.order
    answer:
      mention: calls.refund[*].result.receipt
      ensure:
        no_false_refund: len(chat.calls.refund) > 0 or not mentions(answer, "refunded")
