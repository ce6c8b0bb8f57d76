<?xml version="1.0"?>
<RTKThreeDCircularGeometry version="3">
  <SourceToIsocenterDistance>100</SourceToIsocenterDistance>
  <SourceToDetectorDistance>250</SourceToDetectorDistance>
  <RadiusCylindricalDetector>250</RadiusCylindricalDetector>
  <Projection><GantryAngle>10</GantryAngle><ProjectionOffsetX>2</ProjectionOffsetX></Projection>
  <Projection><GantryAngle>100</GantryAngle><InPlaneAngle>1</InPlaneAngle></Projection>
</RTKThreeDCircularGeometry>
