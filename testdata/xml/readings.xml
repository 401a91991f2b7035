<?xml version="1.0"?>
<gateway id="floor-2" sent="2025-03-03T14:00:30Z">
  <reading sensor="t-1" room="kitchen"><celsius>21.5</celsius></reading>
  <reading sensor="t-2" room="lobby"><celsius>19.0</celsius></reading>
  <reading sensor="t-1" room="kitchen"><celsius>34.0</celsius></reading>
</gateway>
