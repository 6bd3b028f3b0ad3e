<?xml version="1.0"?>
<allocations>
  <pool name="interactive">
    <schedulingMode>FAIR</schedulingMode>
    <minShare>4</minShare>
    <weight>2</weight>
  </pool>
  <pool name="default"/>
</allocations>
