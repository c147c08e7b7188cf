<mujoco model="cart and pole">
  <option timestep="0.01"/>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="cart" pos="0 0 1">
      <joint name="track" type="slide" axis="1 0 0" limited="true" range="-2.4 2.4" damping="0.1"/>
      <geom type="box" size="0.15 0.1 0.05" mass="1"/>
      <body name="pole">
        <joint name="pivot" type="hinge" axis="0 1 0" damping="0.01"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.8" size="0.03" mass="0.2"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="track" gear="10" ctrllimited="true" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
