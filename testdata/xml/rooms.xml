<?xml version="1.0"?>
<rooms>
  <room name="kitchen" floor="2" warden="ext-210"/>
  <room name="lobby" floor="0" warden="ext-100"/>
</rooms>
