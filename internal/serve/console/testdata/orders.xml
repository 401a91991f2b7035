<?exmlql subject="xml.orders" finish="2025-03-03T09:00:00Z"?>
<order id="1001"><total>284.50</total></order>
<?exmlql subject="xml.orders" finish="2025-03-03T09:02:10Z"?>
<order id="1002"><total>1396.00</total></order>
<?exmlql subject="xml.payments" finish="2025-03-03T09:06:30Z"?>
<payment order="1001"/>
<?exmlql subject="xml.orders" finish="2025-03-03T09:08:00Z"?>
<order id="1003"><total>19.90</total></order>
<?exmlql subject="xml.orders" finish="2025-03-03T09:10:20Z"?>
<order id="1004"><total>640.00</total></order>
<?exmlql subject="xml.orders" finish="2025-03-03T09:13:40Z"?>
<order id="1005"><total>212.00</total></order>
<?exmlql subject="xml.payments" finish="2025-03-03T09:19:10Z"?>
<payment order="1004"/>
<?exmlql subject="xml.orders" finish="2025-03-03T09:20:45Z"?>
<order id="1006"><total>118.25</total></order>
<?exmlql subject="xml.payments" finish="2025-03-03T09:23:00Z"?>
<payment order="1002"/>
<?exmlql subject="xml.payments" finish="2025-03-03T09:25:30Z"?>
<payment Order="1005"/>
<?exmlql subject="xml.payments" finish="2025-03-03T09:31:00Z"?>
<payment order="1006"/>
