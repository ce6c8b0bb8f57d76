<?xml version="1.0"?>
<unireconstruction>
  <conebeam>
    <volume><voxelSize X="0.2" Y="0.2" Z="0.2"/></volume>
    <profile turns="1" images="4"/>
    <acquisitioninfo><geometry sod="100" sdd="250"/></acquisitioninfo>
    <correction offsetX="0.5" tiltZ="0"/>
  </conebeam>
</unireconstruction>
