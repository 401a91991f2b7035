<payment id="p1" customer="7" amount="1200.00"/>
<payment id="p2" customer="8" amount="950.50"/>
<payment id="p3" customer="8" amount="40.00"/>
