<?xml version="1.0" encoding="UTF-8"?>
<statement xmlns="urn:example:bank" account="shop-main" date="2025-03-03">
  <payment order="2001" booked="2025-03-03T10:06:00+01:00">
    <amount currency="CHF">1080.00</amount>
  </payment>
  <payment order="1990" booked="2025-03-03T10:07:30+01:00">
    <amount currency="CHF">45.90</amount>
  </payment>
</statement>
