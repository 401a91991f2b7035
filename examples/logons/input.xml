<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4625</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:02.1180000Z"/>
    <EventRecordID>5101</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">svc-backup</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="Status">0xc000006d</Data>
    <Data Name="IpAddress">203.0.113.7</Data>
  </EventData>
</Event>
<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4625</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:04.5020000Z"/>
    <EventRecordID>5102</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">frontdesk</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="Status">0xc000006d</Data>
    <Data Name="IpAddress">192.0.2.31</Data>
  </EventData>
</Event>
<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4625</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:09.7310000Z"/>
    <EventRecordID>5103</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">svc-backup</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="Status">0xc000006d</Data>
    <Data Name="IpAddress">203.0.113.7</Data>
  </EventData>
</Event>
<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4624</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:12.0040000Z"/>
    <EventRecordID>5104</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">frontdesk</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="IpAddress">192.0.2.31</Data>
  </EventData>
</Event>
<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4625</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:15.2650000Z"/>
    <EventRecordID>5105</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">svc-backup</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="Status">0xc000006d</Data>
    <Data Name="IpAddress">203.0.113.9</Data>
  </EventData>
</Event>
<?exmlql subject="xml.windows"?>
<Event xmlns="http://schemas.microsoft.com/win/2004/08/events/event">
  <System>
    <Provider Name="Microsoft-Windows-Security-Auditing"/>
    <EventID>4624</EventID>
    <TimeCreated SystemTime="2025-03-03T02:11:21.8870000Z"/>
    <EventRecordID>5106</EventRecordID>
    <Channel>Security</Channel>
    <Computer>files01.corp.example</Computer>
  </System>
  <EventData>
    <Data Name="TargetUserName">svc-backup</Data>
    <Data Name="LogonType">3</Data>
    <Data Name="IpAddress">203.0.113.9</Data>
  </EventData>
</Event>
