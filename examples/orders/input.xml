<?exmlql subject="xml.orders" finish="2025-03-03T09:00:00Z"?>
<order id="1001" placed="2025-03-03T09:00:00Z" shipping="express">
  <customer id="c-17" country="DE"/>
  <line sku="LAMP-2" qty="2" warehouse="leipzig"/>
  <line sku="BULB-9" qty="6" warehouse="lyon"/>
  <total currency="EUR">84.50</total>
</order>
<?exmlql subject="xml.orders" finish="2025-03-03T09:02:10Z"?>
<order id="1002" placed="2025-03-03T09:02:10Z" shipping="standard">
  <customer id="c-42" country="FR"/>
  <line sku="DESK-1" qty="4" warehouse="lyon"/>
  <total currency="EUR">1396.00</total>
</order>
<?exmlql subject="xml.payments" finish="2025-03-03T09:04:30Z"?>
<payment order="1001" booked="2025-03-03T09:04:30Z">
  <amount currency="EUR">84.50</amount>
</payment>
<?exmlql subject="xml.payments" finish="2025-03-03T09:20:00Z"?>
<payment order="0987" booked="2025-03-03T09:20:00Z">
  <amount currency="EUR">12.00</amount>
</payment>
