<?xml version="1.0" encoding="UTF-8"?>
<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/" xmlns:shop="urn:example:shop">
  <soap:Body>
    <shop:order id="2001" placed="2025-03-03T10:00:00+01:00" shipping="express">
      <shop:customer id="c-88" country="CH">Café Zürich &amp; Co</shop:customer>
      <shop:line sku="CUP-4" qty="120" warehouse="lyon"/>
      <shop:note><![CDATA[Deliver before 8 <side door>]]></shop:note>
      <shop:total currency="CHF">1080.00</shop:total>
    </shop:order>
  </soap:Body>
</soap:Envelope>
