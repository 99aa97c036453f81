#!/bin/sh
# For `stoker test`: a new shop takes its first order.
curl --fail --silent --show-error --data boots "$OUTPUT_URL" | grep 'has 1 orders'
